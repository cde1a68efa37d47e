// What the driver's and NVML's size queries have in common.
#pragma once

#include <algorithm>

#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"

namespace guard {

inline bool shows_limit() { return settings().enforcing() && settings().memory_limit; }

// Only where it shows the limit.
inline uint64_t limited_total(uint64_t real) {
  return std::min(real, settings().memory_limit->of(real));
}

// A large allocation that follows may be a preallocation.
inline void note_size_query() {
  if (preallocation_threshold(settings())) watch::set(watch::size_asked, true);
}

}  // namespace guard
