// Counts a process's findings, and sends them to the log and to standard error.
#pragma once

#include <unistd.h>

#include <optional>

#include "shim/host/clock.hpp"
#include "shim/report/card_reports.hpp"
#include "shim/report/visits.hpp"

namespace guard {

class Reporter {
 public:
  // Call this at the process's first CUDA call.
  void open();

  // Counts one occurrence. `describe` builds its Finding, and is called only if it is printed or
  // logged.
  template <typename Describe>
  void report(uint64_t id, Verdict verdict, const Operation& operation, Describe describe) {
    SiteRecord* record = sites_.find(id);
    if (record == nullptr) record = &admit(describe());
    const bool has_holders = is_about_memory(operation.kind);
    const int64_t now_ms =
        verdict == Verdict::refused || has_holders ? monotonic_ns() / 1'000'000 : 0;
    if (log_) visits_.note_call(*record, operation);
    const auto news = record->add(verdict, operation, now_ms);
    if (news != SiteRecord::News::none) publish(describe(), *record, news);
    if (!log_ || record == &overflow_) return;
    if (has_holders && are_holders_due(*record, now_ms))
      log_->write_finding(describe(), *record, true);
    if (record->count > record->count_to_log) log_->write_count_now(*record);
  }

  // Starts the thread that writes the counts, for a job that hangs or is killed. It is called once
  // the driver is initialised, as the process then has other threads anyway.
  void keep_log_current();

  // Has that thread, which is started if need be, call `task` twice a second and at exit.
  using Task = void (*)(bool is_ending);
  void run_in_background(Task task);

  // Logs an exception that ends the program. `type` is the name of its class.
  void note_uncaught(std::string_view type, const Stack& stack);

  // Call this at exit. It is safe in a signal handler, and only the first call does anything.
  void close();

  [[nodiscard]] const SiteTable& sites() const { return sites_; }
  OngoingWaits& ongoing_waits() { return waits_; }
  [[nodiscard]] bool belongs_to_this_process() const { return pid_ == getpid(); }

 private:
  void start_writer();
  void write_rounds();
  bool nap(uint64_t milliseconds);
  void wait_for_last_round();
  SiteRecord& admit(const Finding& finding);
  void publish(const Finding& finding, SiteRecord& record, SiteRecord::News news);
  static bool are_holders_due(SiteRecord& record, int64_t now_ms);

  pid_t pid_ = getpid();
  SiteTable sites_;
  SiteRecord overflow_;  // stands for every site that found the table full
  Visits visits_;
  OngoingWaits waits_;
  Idleness idleness_;
  std::optional<Log> log_;
  std::atomic<Task> task_{nullptr};
  std::atomic<bool> has_writer_{false};
  std::atomic<bool> is_writing_{false};
  std::atomic<uint32_t> closed_{0};  // The background thread sleeps on this as a futex.
};

// This is null until the process's first CUDA call.
inline std::atomic<Reporter*> open_reporter{nullptr};

}  // namespace guard
