#pragma once

#include <map>
#include <memory>
#include <optional>

#include "model/devices.h"
#include "model/handles.h"

namespace cudasim {

// Takes device memory in chunks, and keeps what is freed until it is trimmed. Hardware remaps a
// pool's pages to fit a request, so there is no fragmentation to model.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  static constexpr size_t kChunk = size_t{32} << 20;

  // With no device the pool is in host memory. A `most` of 0 sets no bound.
  explicit Pool(std::optional<CUdevice> device, size_t most = 0);

  // The bytes count as used, and the pool lives, until the result is dropped.
  std::shared_ptr<void> claim(size_t bytes);
  void trim_to(size_t keep);
  // The pool gives back all of its memory once none is in use.
  void abandon();

  std::optional<CUdevice> device() const { return device_; }
  uint64_t used() const { return used_; }
  uint64_t reserved() const { return reserved_; }

  uint64_t used_high = 0;
  uint64_t reserved_high = 0;
  uint64_t release_threshold = 0;
  bool is_default = false;
  std::map<CUmemPool_attribute, int> reuse_policies;
  std::map<CUdevice, CUmemAccess_flags> access;

 private:
  void reserve(uint64_t bytes);

  std::optional<CUdevice> device_;
  std::optional<Charge> charge_;
  size_t most_;
  uint64_t used_ = 0;
  uint64_t reserved_ = 0;
  bool abandoned_ = false;
};

using Pools = Handles<CUmemoryPool, std::shared_ptr<Pool>, CUDA_ERROR_INVALID_VALUE>;

// What a synchronisation does: trims the device's pools to their release thresholds.
void release_pool_surplus(CUdevice device);

// The device of a location, or nothing for the host.
std::optional<CUdevice> device_at(const CUmemLocation& location);

}  // namespace cudasim
