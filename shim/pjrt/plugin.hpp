// The real functions of the CUDA plugin for PJRT, and what the guard asks of it.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "shim/pjrt/api.hpp"

namespace guard::pjrt {

// Null unless the program has been handed our copy of it.
inline std::atomic<const Table*> real_table{nullptr};

constexpr bool has(const Table& table, Slot slot) {
  return table.head.size > static_cast<size_t>(slot) * sizeof(void*);
}

template <typename Result = Error>
Result call(Slot slot, void* arguments) {
  const auto* functions = reinterpret_cast<Result (*const*)(void*)>(real_table.load());
  return functions[static_cast<size_t>(slot)](arguments);
}

// Each is empty if the plugin refuses. Host memory is `no_device`.
std::optional<int> place_of(Device device);
std::optional<int> place_of(Memory memory);
std::optional<int> place_of(Buffer buffer);
std::optional<uint64_t> size_of(Buffer buffer);

}  // namespace guard::pjrt

namespace guard {

// Runs Python code in the program's interpreter: at once if this thread holds the GIL, else when
// the main thread next does. The GIL is never taken, and an exception is dropped.
void run_python(const std::string& code);

}  // namespace guard
