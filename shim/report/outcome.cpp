#include "shim/report/outcome.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "shim/host/files.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/counters.hpp"
#include "shim/report/output.hpp"

namespace guard {
namespace {

std::atomic<pid_t> owner{0};  // a child of vfork shares these, but has a status of its own
std::atomic<bool> has_violated{false};
std::atomic<bool> has_failed{false};

void tell_supervisor() {
  const std::string& path = configuration().violations_file;
  if (path.empty()) return;
  // The signal is the file's length, which can be set even on a full disk.
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file || ftruncate(*file, 1) != 0) {
    print_warning("cannot tell `cudaguard run` of this violation");
  }
}

}  // namespace

void begin_outcome() {
  owner = getpid();
  has_violated = false;
  has_failed = false;
}

void note_violation(Verdict verdict) {
  if (verdict == Verdict::failed) has_failed = true;
  count(Counter::violations);
  if (!has_violated.exchange(true)) tell_supervisor();
}

int final_status(int status) {
  if ((status & 0xff) != 0 || !has_violated || owner != getpid()) return status;
  if (settings().exit_code != 0) return settings().exit_code;
  return has_failed && settings().enforcing() ? 1 : status;
}

}  // namespace guard
