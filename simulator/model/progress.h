// How far a stream has got. The simulator does each piece of work as it is submitted, but the work
// counts as finished only once the cuStreamWaitValue32 calls before it are satisfied, and the
// kernels before it have had the time that the settings give them.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "model/cuda_api.h"
#include "model/storage.h"

namespace cudasim {

using Clock = std::chrono::steady_clock;

// Holds up a stream until a word of memory reaches a value.
struct Gate {
  std::shared_ptr<Storage> storage;  // keeps the word alive
  const uint32_t* word = nullptr;
  uint32_t least = 0;
  bool has_opened = false;

  // The comparison is cyclic, as CU_STREAM_WAIT_VALUE_GEQ's is.
  bool is_open() {
    has_opened =
        has_opened || static_cast<int32_t>(__atomic_load_n(word, __ATOMIC_ACQUIRE) - least) >= 0;
    return has_opened;
  }
};

// A point in a stream's work.
struct Mark {
  CUcontext context = nullptr;
  uint64_t stream = 0;
  uint64_t number = 0;  // greater for later points
  std::vector<std::shared_ptr<Gate>> gates;
  Clock::time_point time{};  // when the kernels before it end

  bool is_finished() const {
    return (time == Clock::time_point{} || time <= Clock::now()) &&
           std::ranges::all_of(gates, &Gate::is_open);
  }
};

// Thrown by a call that has to wait. `serve` releases its lock and makes the call again, so the
// call must have changed nothing yet.
struct MustWait {
  Clock::time_point until{};  // where that is known
};

inline void wait_for(const Mark& mark) {
  if (!mark.is_finished()) throw MustWait{mark.time};
}

}  // namespace cudasim
