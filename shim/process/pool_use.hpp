// How much of a framework's pool is in use, for a framework that says so. XLA does.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "shim/host/per_process.hpp"

namespace guard {

// Each is that of the fullest device.
struct PoolUse {
  uint64_t bytes = 0;
  uint64_t peak_bytes = 0;
};

// The last reading. A forked child has none.
class PoolUseReading {
 public:
  void store(PoolUse use) {
    bytes_ = use.bytes;
    peak_bytes_ = use.peak_bytes;
    depth_ = fork_depth.load();
  }

  // Takes no lock and no heap, so a signal handler may call it.
  [[nodiscard]] std::optional<PoolUse> load() const {
    if (depth_ != fork_depth) return std::nullopt;
    return PoolUse{bytes_, peak_bytes_};
  }

 private:
  std::atomic<uint64_t> bytes_{0};
  std::atomic<uint64_t> peak_bytes_{0};
  std::atomic<unsigned> depth_{~0U};
};
constinit inline PoolUseReading pool_use;

// Set by whoever can take a reading.
inline std::atomic<void (*)()> pool_reader{nullptr};

// This takes the framework's locks, so it is not for a signal handler.
inline void read_pool_use() {
  if (const auto reader = pool_reader.load()) reader();
}

}  // namespace guard
