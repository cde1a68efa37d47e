#pragma once

#include <cstdint>
#include <ctime>

namespace guard {

inline constexpr int64_t second_ns = 1'000'000'000;

inline int64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * second_ns + now.tv_nsec;
}

inline int64_t monotonic_ns() { return clock_ns(CLOCK_MONOTONIC); }

}  // namespace guard
