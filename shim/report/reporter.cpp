#include "shim/report/reporter.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <ctime>

#include "shim/host/reserve.hpp"
#include "shim/host/threads.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/counters.hpp"
#include "shim/report/json.hpp"
#include "shim/report/places.hpp"
#include "shim/report/project.hpp"
#include "shim/report/text.hpp"
#include "shim/report/totals.hpp"

namespace guard {

namespace {

// Detects that main has called pthread_exit and that only this thread keeps the process alive.
bool is_the_last_thread() {
  constexpr nlink_t of_main_and_this = 4;  // one for each thread, and a folder's own two
  struct stat threads {};
  char letter = 0;
  return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == of_main_and_this &&
         readlink("/proc/self/exe", &letter, 1) < 0 && errno == ENOENT;
}

}  // namespace

void Reporter::open() {
  launched_on.clear();  // A forked child has its parent's.
  if (!settings().log.empty()) log_.emplace(sites_, waits_, idleness_);
  open_reporter.store(this, std::memory_order_release);
}

SiteRecord& Reporter::admit(const Finding& finding) {
  const std::string label = label_for(finding);
  const Members members = members_of(finding, usual_frames);
  const Frame& site = find_site(finding.stack);
  const SitePlace place{hash_sites(site, finding.user_site),
                        hash_line(finding.user_site != nullptr ? *finding.user_site : site),
                        finding.operation.is_informational};
  if (SiteRecord* record = sites_.insert(finding.id, label, members.inside(), place))
    return *record;
  count(Counter::dropped);
  warn("findings at more than " + std::to_string(SiteTable::capacity) +
       " sites; further sites are still guarded, but only counted as dropped");
  return overflow_;
}

void Reporter::publish(const Finding& finding, SiteRecord& record, SiteRecord::News news) {
  const bool is_first = news == SiteRecord::News::first_of_its_verdict && &record != &overflow_;
  const bool logged = is_first && log_ && log_->write_finding(finding, record);
  const bool changes_the_outcome =
      finding.ruling.verdict == Verdict::refused ||
      (finding.ruling.verdict == Verdict::failed && settings().enforcing());
  const Operation& operation = finding.operation;
  const bool is_only_counted = operation.kind == Kind::transfer && operation.is_informational;
  const bool is_shown = is_first && !is_only_counted && (!logged || settings().log_is_commands());
  if (changes_the_outcome || is_shown) print_finding(finding);
}

bool Reporter::are_holders_due(SiteRecord& record, int64_t now_ms) {
  int64_t due_ms = record.holders_due_ms;
  const int64_t next_ms = now_ms + static_cast<int64_t>(settings().log_interval_ms);
  // The first call only sets the timer, because the finding itself has just listed the holders.
  return now_ms >= due_ms && record.holders_due_ms.compare_exchange_strong(due_ms, next_ms) &&
         due_ms != 0;
}

void Reporter::keep_log_current() {
  if (settings().reports_cards()) start_writer();
}

void Reporter::run_in_background(Task task) {
  task_ = task;
  start_writer();
}

void Reporter::start_writer() {
  if (has_writer_.exchange(true)) return;
  const auto run = [](void* self) -> void* {
    LogFile::set_background_thread(true);
    static_cast<Reporter*>(self)->write_rounds();
    LogFile::set_background_thread(false);  // as the last thread, it runs the exit handlers
    return nullptr;
  };
  is_writing_ = true;
  const auto thread = start_thread(run, this);
  if (!thread) {
    is_writing_ = false;
    if (log_) warn("cannot start a thread, so the log gets its counts only at exit");
    return;
  }
  // A parent that ends this process looks for the first name.
  pthread_setname_np(*thread, log_ ? "cudaguard-log" : "cudaguard-cards");
  pthread_detach(*thread);
  if (log_) log_->promise_heartbeat();
}

// Returns false once the process is ending.
bool Reporter::nap(uint64_t milliseconds) {
  const timespec length{0, static_cast<long>(milliseconds * 1'000'000)};
  syscall(SYS_futex, &closed_, FUTEX_WAIT_PRIVATE, 0, &length, nullptr, 0);
  return closed_ == 0 && !is_the_last_thread();
}

void Reporter::write_rounds() {
  Log* log = log_ ? &*log_ : nullptr;
  CardReports card_reports;
  const uint64_t interval_ms = settings().log_interval_ms;
  // Rounds come a little early, so that their lines are there when the interval ends.
  const uint64_t round_ms = std::max<uint64_t>(interval_ms * 9 / 10, 1);
  for (uint64_t left_ms = round_ms;;) {
    const uint64_t nap_ms = std::min<uint64_t>(left_ms, log && log->is_behind() ? 20 : 500);
    if (!nap(nap_ms)) break;
    const bool is_round = left_ms == nap_ms;
    left_ms = is_round ? round_ms : left_ms - nap_ms;
    const int64_t now_ns = monotonic_ns();
    idleness_.update(now_ns / 1'000'000, total(Counter::launches) + total(Counter::transfers),
                     waits_.oldest(now_ns).has_value(), static_cast<int64_t>(interval_ms));
    if (is_round && log) read_pool_use();
    if (const Task task = task_; task && !is_short_of_memory()) task(false);
    if (settings().reports_cards() && !is_short_of_memory()) card_reports.update(log, is_round);
    if (log) is_round ? log->write_round() : log->write_what_is_urgent();
  }
  if (const Task task = task_; task && !is_short_of_memory()) task(true);
  if (log && !is_short_of_memory()) card_reports.update(log, true, When::end);
  is_writing_ = false;
}

// Adding up the holders takes locks and the heap, and the caller may be a signal handler that has
// interrupted their owner. The background thread therefore does it, and gets a second at most.
void Reporter::wait_for_last_round() {
  if (std::ranges::none_of(cards, &Card::is_named)) return;
  syscall(SYS_futex, &closed_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  const int64_t deadline_ns = monotonic_ns() + 1'000'000'000;
  while (is_writing_ && monotonic_ns() < deadline_ns) usleep(100);
}

void Reporter::note_uncaught(std::string_view type, const Stack& stack) {
  const NamedLine* place = find_or_add_place(stack);
  if (!log_ || place == nullptr) return;
  log_->write_event("exception", Members(place->members).text("type", type).inside());
}

void Reporter::close() {
  if (closed_.exchange(1) != 0) return;
  wait_for_last_round();
  const bool logged = log_ && log_->write_end();
  if (!logged) print_closing_table(sites_, total(Counter::dropped));
  warn_of_unmatched_project();
}

}  // namespace guard
