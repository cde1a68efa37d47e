// What the settings allow on a device, and what a query of its size shows.
#pragma once

#include <algorithm>

#include "policies/settings.hpp"
#include "policies/sizes.hpp"

namespace guard {

// A larger allocation may be a preallocation: the cap, or in an audit a quarter of the device.
inline std::optional<Amount> preallocation_threshold(const Settings& settings) {
  const bool is_unset = !settings.given.contains("GUARD_PREALLOC_LIMIT");
  if (settings.mode != Mode::audit || !is_unset) return settings.prealloc_limit;
  return Amount{.bytes = 0, .share = Amount::whole / 4 - 1};
}

inline bool shows_limit(const Settings& settings) {
  return settings.enforcing() && settings.memory_limit;
}

// The total and the free size that the program is told, given the driver's.
inline uint64_t shown_total(const Settings& settings, uint64_t total) {
  return settings.enforcing() && settings.memory_limit
             ? std::min(total, settings.memory_limit->of(total))
             : total;
}

constexpr uint64_t shown_free(uint64_t free, uint64_t limit, uint64_t held) {
  return std::min(free, saturating_sub(limit, held));
}

}  // namespace guard
