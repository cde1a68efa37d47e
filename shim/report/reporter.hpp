// Where a process's findings go.
#pragma once

#include <unistd.h>

#include <optional>

#include "shim/report/log.hpp"

namespace guard {

class Reporter {
 public:
  // At the process's first CUDA call.
  void open();

  // Counts one occurrence. `describe` builds its Finding, and is called only if there is news.
  template <typename Describe>
  void report(uint64_t id, Verdict verdict, uint64_t bytes, Describe describe) {
    SiteRecord* record = sites_.find(id);
    if (record == nullptr) record = &admit(describe());
    const auto news = record->add(verdict, bytes, verdict == Verdict::refused ? now_ms() : 0);
    if (news != SiteRecord::News::none) publish(describe(), *record, news);
  }

  void count_violation();

  // On the way out, perhaps of a signal handler. Only the first call does anything.
  void close();

  [[nodiscard]] const SiteTable& sites() const { return sites_; }
  [[nodiscard]] bool belongs_to_this_process() const { return pid_ == getpid(); }

 private:
  static int64_t now_ms();
  SiteRecord& admit(const Finding& finding);
  void publish(const Finding& finding, const SiteRecord& record, SiteRecord::News news);

  pid_t pid_ = getpid();
  SiteTable sites_;
  SiteRecord overflow_;  // stands for every site that found the table full
  std::optional<Log> log_;
  std::atomic<bool> has_violated_{false};
  std::atomic<bool> closed_{false};
};

// Null until the process's first CUDA call.
inline std::atomic<Reporter*> open_reporter{nullptr};

}  // namespace guard
