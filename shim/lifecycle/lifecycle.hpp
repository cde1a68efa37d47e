// The library's life in a process: loading, the first CUDA call, fork and exit.
#pragma once

#include "shim/process/watch.hpp"

namespace guard {

// Reads the settings and sets the hints, once. A hook may run before the constructor, so every
// route into the library calls it.
void start();

// Starts, and returns whether GUARD_MODE is not `off`.
bool is_active();

// What is put off until the first CUDA call, so that a process which makes none is left alone:
// rejecting bad settings, reading the suppressions, joining the memory group and opening the log.
void make_first_call();

inline void run_first_call_once() {
  if (watch::any(watch::first_call)) [[unlikely]] {
    make_first_call();
  }
}

// Arranges for the closing table, the log's end and GUARD_EXIT_CODE.
void watch_for_exit();

}  // namespace guard
