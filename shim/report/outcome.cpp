#include "shim/report/outcome.hpp"

#include "shim/host/processes.hpp"
#include "shim/host/stacks.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/counters.hpp"
#include "shim/report/carrier.hpp"
#include "shim/report/output.hpp"
#include "shim/report/supervisor.hpp"

namespace guard {
namespace {

std::atomic<bool> has_violated{false};
std::atomic<bool> has_failed{false};
std::atomic<int> failing_status{0};
std::atomic<bool> keeps_status{false};

// A worker hands its failure over at once, because its pool may end it with a signal.
void fail_with(int status) {
  if (status == 0 || failing_status.exchange(status) != 0) return;
  run_on_spare_stack([status] { keeps_status = hand_over_failure(status); });
}

}  // namespace

void reset_outcome_in_child() {
  has_violated = false;
  has_failed = false;
  failing_status = 0;
  keeps_status = false;
}

void note_violation(Verdict verdict) {
  count(Counter::violations);
  if (!has_violated.exchange(true) && !tell_supervisor(Mark::violation)) {
    print_warning("cannot tell `cudaguard run` of this violation");
  }
  const bool fails = verdict == Verdict::failed && settings().enforcing();
  if (fails && !has_failed.exchange(true)) tell_supervisor(Mark::failure);
  fail_with(settings().exit_code != 0 ? settings().exit_code : fails ? 1 : 0);
}

int final_status(int status) {
  if (!owns_its_memory()) return status;
  if (const auto workers = take_workers_failure(); workers && (status & 0xff) == 0) {
    print_line("failed because one of its workers did");
    fail_with(*workers);
  }
  return (status & 0xff) != 0 || failing_status == 0 || keeps_status ? status
                                                                     : failing_status.load();
}

}  // namespace guard
