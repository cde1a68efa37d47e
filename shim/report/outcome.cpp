#include "shim/report/outcome.hpp"

#include <unistd.h>

#include "shim/process/configuration.hpp"
#include "shim/process/counters.hpp"
#include "shim/report/output.hpp"
#include "shim/report/supervisor.hpp"

namespace guard {
namespace {

std::atomic<pid_t> owner{0};  // a child of vfork shares these, but has a status of its own
std::atomic<bool> has_violated{false};
std::atomic<bool> has_failed{false};

void tell(const char* mark) {
  if (!tell_supervisor(mark)) print_warning("cannot tell `cudaguard run` of this violation");
}

}  // namespace

void begin_outcome() {
  owner = getpid();
  has_violated = false;
  has_failed = false;
}

void note_violation(Verdict verdict) {
  count(Counter::violations);
  if (!has_violated.exchange(true)) tell("violation");
  if (verdict == Verdict::failed && !has_failed.exchange(true) && settings().enforcing()) {
    tell_supervisor("failure");
  }
}

int final_status(int status) {
  if ((status & 0xff) != 0 || !has_violated || owner != getpid()) return status;
  if (settings().exit_code != 0) return settings().exit_code;
  return has_failed && settings().enforcing() ? 1 : status;
}

}  // namespace guard
