#pragma once

#include "shim/host/reserve.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/counters.hpp"
#include "shim/report/output.hpp"
#include "shim/report/strict.hpp"

namespace guard {

[[gnu::cold, gnu::noinline]] inline void note_skipped_call() {
  static std::atomic<bool> has_warned{false};
  const Undisturbed undisturbed;
  count(Counter::dropped);
  if (has_warned.exchange(true)) return;
  print_warning(
      "the host is out of memory, so allocations, copies, launches and waits are not guarded "
      "until it has some again");
  fail_if_strict();
}

// Whether a frequent call must go unguarded, as the host has no memory for our records of it.
inline bool skips_for_lack_of_memory() {
  if (!is_short_of_memory()) [[likely]] {
    return false;
  }
  note_skipped_call();
  return true;
}

}  // namespace guard
