// What waits for a process's first CUDA call, so that every other process stays untouched.
#pragma once

#include "policies/suppressions.hpp"
#include "shim/process/watch.hpp"

namespace guard {

// Complains of bad settings, which may end the process; reads the suppressions; opens the log.
void make_first_call();

inline void note_call() {
  if (watch::any(watch::first_call)) [[unlikely]] {
    make_first_call();
  }
}

// Of settings that cannot be used. Outside an audit, this ends the process.
void complain_of(std::vector<std::string> errors);

// Only after the first call.
const Suppressions& suppressions();

}  // namespace guard
