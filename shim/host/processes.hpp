// Reads facts about processes from /proc. Nothing here allocates or locks, so a signal
// handler may call it, but each function needs a few KiB of stack.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <string_view>

namespace guard {

// This is set at load and in a forked child. A child of vfork shares our memory, but has its own
// descriptors and exit status.
inline std::atomic<pid_t> memorys_owner{0};
inline bool owns_its_memory() { return memorys_owner == getpid(); }

// Returns 0 if it is not known.
pid_t parent_of(pid_t process);

// Returns the start time in clock ticks, which tells apart two processes that had the same pid.
uint64_t start_of(pid_t process);

bool has_thread_named(pid_t process, std::string_view name);

// Returns whether a file in /proc/PID, such as `maps`, contains `text` (at most 1 KiB).
bool shows(pid_t process, const char* file, std::string_view text);

}  // namespace guard
