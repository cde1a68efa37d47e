// What waits for a process's first CUDA call, so that every other process stays untouched.
#pragma once

#include "policies/suppressions.hpp"
#include "shim/state/watch.hpp"

namespace guard {

// Complains of bad settings, which may end the process; reads the suppressions; opens the log.
void make_first_call();

inline void note_call() {
  if (watch::any(watch::first_call)) [[unlikely]] {
    make_first_call();
  }
}

// Only after the first call.
const Suppressions& suppressions();

}  // namespace guard
