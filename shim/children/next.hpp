// The real versions of the C library's functions that we interpose. Another preload may own them.
#pragma once

#include <algorithm>
#include <atomic>

#include "shim/host/modules.hpp"

namespace guard {

inline constexpr Words interposed_names = {
    "dlclose", "dlmopen",  "dlopen", "dup2",        "dup3",         "execv",
    "execve",  "execveat", "execvp", "execvpe",     "fexecve",      "freopen",
    "kill",    "killpg",   "popen",  "posix_spawn", "posix_spawnp", "system"};
inline constinit std::array<std::atomic<void*>, interposed_names.size()> next_functions{};

// Call this when the library loads. The search takes a lock, so a signal handler cannot be first.
inline void find_next_functions() {
  static std::atomic<bool> are_found{false};
  if (are_found) return;
  std::ranges::transform(interposed_names, next_functions.begin(), next_definition);
  are_found = true;
}

constexpr size_t position_of_interposed(std::string_view name) {
  return std::find(interposed_names.begin(), interposed_names.end(), name) -
         interposed_names.begin();
}

template <size_t position>
void* next_function() {
  find_next_functions();  // Another library's constructor may call us before ours has run.
  return std::get<position>(next_functions);
}

#define GUARD_NEXT(name) \
  reinterpret_cast<decltype(&::name)>(next_function<position_of_interposed(#name)>())

}  // namespace guard
