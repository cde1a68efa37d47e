// Finding the Python thread that a worker is working for.
#pragma once

#include <optional>

#include "policies/words.hpp"
#include "shim/stack/interpreter.hpp"

namespace guard {

struct WaitingThread {
  PythonObject thread;
  PythonObject frame;
};

// The one other thread whose innermost frame is one of these functions. Empty if there are several.
std::optional<WaitingThread> find_thread_waiting_in(Words functions);

}  // namespace guard
