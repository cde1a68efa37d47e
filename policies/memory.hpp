// What the settings allow on a device, and what a query of its size shows.
#pragma once

#include <algorithm>

#include "policies/frames.hpp"
#include "policies/settings.hpp"
#include "policies/sizes.hpp"
#include "policies/words.hpp"

namespace guard {

// A larger allocation may be a preallocation. An audit's default is a quarter of the device.
inline std::optional<Amount> preallocation_threshold(const Settings& settings) {
  const bool is_unset = !settings.given.contains("GUARD_PREALLOC_LIMIT");
  if (settings.mode != Mode::audit || !is_unset) return settings.prealloc_limit;
  return Amount{.bytes = 0, .share = Amount::whole / 4 - 1};
}

inline constexpr uint64_t driver_block = 2 << 20;

// Returns how much device memory a request uses. A request above 1 MiB gets whole blocks of 2 MiB.
// Smaller ones share a block, and waste what is left of it: only two of 700 KiB fit.
constexpr uint64_t footprint(uint64_t bytes) {
  constexpr uint64_t block = driver_block;
  if (bytes <= block / 32) return bytes;  // so many fit that the waste is slight
  return bytes > block / 2 ? round_up(bytes, block) : block / (block / round_up(bytes, 512));
}

// These functions empty their cache and ask again when an allocation fails. CuPy gives up after its
// third attempt. PyTorch makes two or three, and then asks for the free size to word its error.
inline bool retries_allocations(const Frame& frame) {
  return matches_any_glob(
      {"c10::cuda::*DeviceCachingAllocator::malloc", "__pyx_*MemoryPool_*malloc"}, frame.function);
}
inline constexpr int most_allocation_attempts = 3;

// The pools of XLA, TensorFlow and ONNX Runtime answer that error by asking for nine tenths as
// much, until the driver agrees or the tensor would no longer fit. ONNX Runtime has no symbols, so
// any of its allocations may be its pool's.
inline bool asks_for_less(const Frame& frame) {
  return frame.function.ends_with("BFCAllocator::Extend") ||
         frame.path.ends_with("/libonnxruntime_providers_cuda.so");
}

// Both sizes may have been rounded up to the driver's blocks.
constexpr bool is_nine_tenths_of(uint64_t earlier, uint64_t bytes) {
  const uint64_t exact = earlier / 10 * 9;
  return std::max(bytes, exact) - std::min(bytes, exact) <= driver_block;
}

// A newer PyTorch also asks for the free size after each failed attempt, from this function.
inline bool makes_one_attempt(const Frame& frame) {
  return frame.function.ends_with("DeviceCachingAllocator::alloc_block");
}

inline bool shows_limit(const Settings& settings) {
  return settings.enforcing() && settings.memory_limit;
}

// These turn the driver's total and free sizes into those that the program is shown.
inline uint64_t shown_total(const Settings& settings, uint64_t total) {
  return shows_limit(settings) ? std::min(total, settings.memory_limit->of(total)) : total;
}

constexpr uint64_t shown_free(uint64_t free, uint64_t limit, uint64_t held) {
  return std::min(free, saturating_sub(limit, held));
}

}  // namespace guard
