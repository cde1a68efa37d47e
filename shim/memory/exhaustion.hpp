// The finding that is made when memory runs out. A caching allocator answers that error by emptying
// its cache and asking again, so its error is held back, and is reported only if it gives up.
#pragma once

#include <atomic>

#include "policies/operation.hpp"
#include "shim/check/call.hpp"

namespace guard {

// Call this after the driver itself has returned CUDA_ERROR_OUT_OF_MEMORY.
void check_out_of_memory(const Call& call);

// After that error, the next size query only serves the program's error message.
inline std::atomic<bool> has_run_out{false};

// Returns true if the caller will ask again, so that the finding has been held back.
bool hold_back(const Operation& failure);

enum class Retry : uint8_t { granted, given_up };

inline std::atomic<int> failures_held_back{0};
void settle_held_failure(Retry outcome, uint64_t granted);

// Drops or reports the failure that this thread has held back, if there is one.
inline void settle_retries(Retry outcome, uint64_t granted = 0) {
  if (failures_held_back.load(std::memory_order_relaxed) > 0) [[unlikely]] {
    settle_held_failure(outcome, granted);
  }
}

// Reports the failures that no retry has followed in time, or at exit all that are left.
void report_held_failures(bool is_ending);

}  // namespace guard
