// The log, format 1. Each file stands alone: no line is written to a file that lacks the process's
// `start`, and no count to one that lacks its finding.
#pragma once

#include <mutex>

#include "shim/report/idleness.hpp"
#include "shim/report/log_file.hpp"
#include "shim/report/ongoing_waits.hpp"
#include "shim/report/sites.hpp"
#include "shim/report/wording.hpp"

namespace guard {

// What the log was last told of a state, and in which of its files.
struct LoggedText {
  std::string members;
  unsigned file = 0;
};

class Log {
 public:
  // The constructor writes the `start` line.
  Log(const SiteTable& sites, const OngoingWaits& waits, const Idleness& idleness);

  // Returns false on failure. If the reader is only busy, the finding is written later. A repeat is
  // written only if the holders of the memory have changed.
  bool write_finding(const Finding& finding, SiteRecord& record, bool is_repeat = false);

  // Writes an event once. It is lost if the log cannot take it now.
  void write_event(const char* event, std::string_view members);

  // Use this for a line that describes a state, which each new file needs again.
  void write_if_changed(const char* event, std::string members, LoggedText& logged);
  [[nodiscard]] bool has_room_for(std::string_view members) const;

  // Call this when a count has doubled, so that the log has at least half if the process is killed.
  void write_count_now(SiteRecord& record);

  // Makes later totals promise a line in every interval, so a reader can take silence as death.
  void promise_heartbeat() { has_heartbeat_ = true; }

  // Writes the counts that have changed, and then the totals.
  void write_round();

  // Between rounds, this writes what a busy reader could not take, or totals that have doubled.
  void write_what_is_urgent();
  [[nodiscard]] bool is_behind() const { return is_behind_; }

  // This is safe in a signal handler. It returns false if the counts must go to standard error.
  bool write_end();

 private:
  // These need the lock and do not allocate. They return false if a line was not written.
  bool write(const char* event, std::string_view members, std::string_view end);
  bool provide_start();
  bool provide_finding(SiteRecord& record);
  bool write_count(SiteRecord& record);
  bool write_totals(const char* event);

  const SiteTable& sites_;
  const OngoingWaits& waits_;
  const Idleness& idleness_;
  std::mutex mutex_;
  LogFile file_;
  std::string host_;
  std::string start_members_;
  unsigned files_ = 0;  // how many files have received the `start` line
  uint64_t logged_calls_ = 0;
  LogFile::Outcome last_outcome_ = LogFile::Outcome::written;
  std::atomic<bool> is_behind_{false};
  std::atomic<bool> has_heartbeat_{false};
  std::atomic<bool> has_ended_{false};
};

}  // namespace guard
