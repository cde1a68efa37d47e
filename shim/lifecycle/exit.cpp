#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "shim/children/escapes.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/stacks.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/memory/exhaustion.hpp"
#include "shim/report/carrier.hpp"
#include "shim/report/outcome.hpp"
#include "shim/report/reporter.hpp"
#include "shim/startup/init.hpp"

namespace guard {
namespace {

using Exit = void (*)(int);

// This is looked up at load, because the search takes a lock and a signal handler may call _exit.
std::atomic<Exit> next_exit{nullptr};

// Returns the status to end with. A child of vfork shares its parent's reporter.
int finish(int status) {
  Reporter* reporter = open_reporter.load(std::memory_order_acquire);
  const bool has_report = reporter != nullptr && reporter->belongs_to_this_process();
  auto work = [&] {
    const Undisturbed undisturbed;
    if (has_report) reporter->close();
    say_waiting_escapes();
    status = final_status(status);
  };
  // The caller may be a signal handler or a fiber, with only a few KiB of stack left.
  const bool may_write = has_report || has_waiting_escapes() || may_carry_failures();
  may_write ? run_on_spare_stack(work) : work();
  return status;
}

// glibc lets a handler call exit again, and still runs the other handlers and flushes the streams.
void after_other_handlers(int status, void* /*argument*/) {
  if (open_reporter.load() != nullptr) {
    run_on_spare_stack([] {
      report_held_failures(true);
      check_visibility("exit");
    });
  }
  if (const int changed = finish(status); changed != status) std::exit(changed);
}

[[noreturn]] void leave(int status) {
  status = finish(status);
  if (const Exit next = next_exit.load()) next(status);
  for (;;) syscall(SYS_exit_group, status);
}

}  // namespace

void watch_for_exit() {
  next_exit = reinterpret_cast<Exit>(next_definition("_exit"));
  on_exit(after_other_handlers, nullptr);
}

}  // namespace guard

// These skip the exit handlers. Python's os._exit and multiprocessing's children call them.
// NOLINTBEGIN(bugprone-reserved-identifier)
GUARD_EXPORT void _exit(int status) { guard::leave(status); }
GUARD_EXPORT void _Exit(int status) noexcept { guard::leave(status); }
// NOLINTEND(bugprone-reserved-identifier)

GUARD_EXPORT void quick_exit(int status) noexcept {
  reinterpret_cast<guard::Exit>(guard::next_definition("quick_exit"))(guard::finish(status));
  __builtin_unreachable();
}
