// The process's Python, and reading its objects without the GIL.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "shim/host/modules.hpp"
#include "shim/stack/python_layouts.hpp"

namespace guard {

using PythonObject = const char*;

struct Interpreter {
  const PythonLayout* layout = nullptr;
  unsigned epoch = 0;
  int (*is_initialized)() = nullptr;
  PythonObject (*this_thread)() = nullptr;
  PythonObject (*main_state)() = nullptr;
  PythonObject (*first_thread)(PythonObject state) = nullptr;
  std::string version;
};

inline std::atomic<Interpreter*> known_interpreter{nullptr};
const Interpreter* search_for_interpreter();

// This is inline because every traced tensor needs it.
inline const Interpreter* find_interpreter() {
  const Interpreter* python = known_interpreter.load(std::memory_order_acquire);
  const bool is_current =
      python != nullptr && __atomic_load_n(&python->epoch, __ATOMIC_RELAXED) == unload_epoch;
  return is_current ? python : search_for_interpreter();
}

// Returns null unless an interpreter is running whose frames we can read.
inline const Interpreter* readable_interpreter() {
  const Interpreter* python = find_interpreter();
  const bool runs = python != nullptr && python->layout != nullptr && python->is_initialized() != 0;
  return runs ? python : nullptr;
}

// Says whether an interpreter has been found, without searching again.
inline bool has_met_python() {
  return known_interpreter.load(std::memory_order_relaxed) != nullptr;
}

// Returns the version of a loaded interpreter whose frames we cannot read.
std::optional<std::string> unreadable_python();

// Returns the thread's PyThreadState, or null on a thread that Python does not know.
PythonObject this_python_thread();

template <typename T = PythonObject>
T field(PythonObject object, int offset) {
  T value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

// From 3.14 a frame's references carry a tag in their lowest bit.
inline PythonObject untagged(uintptr_t reference) {
  return reinterpret_cast<PythonObject>(reference & ~uintptr_t{1});
}

}  // namespace guard
