#include "model/pools.h"

#include <algorithm>

#include "model/call.h"

namespace cudasim {

Pool::Pool(std::optional<CUdevice> device, size_t most) : device_(device), most_(most) {
  if (device) charge_.emplace(*device, 0);
}

std::shared_ptr<void> Pool::claim(size_t bytes) {
  if (device_) report_held(*device_);
  const size_t needed = round_up(checked_sum(used_, bytes, CUDA_ERROR_OUT_OF_MEMORY), kChunk);
  require(most_ == 0 || needed <= round_up(most_, kChunk), CUDA_ERROR_OUT_OF_MEMORY);
  if (needed > reserved_) reserve(needed);
  used_ += bytes;
  used_high = std::max(used_high, used_);

  return {this, [pool = shared_from_this(), bytes](void*) {
            pool->used_ -= bytes;
            if (pool->abandoned_ && pool->used_ == 0) pool->trim_to(0);
          }};
}

void Pool::trim_to(size_t keep) {
  if (keep < reserved_) reserve(round_up(std::max(keep, used_), kChunk));
}

void Pool::abandon() {
  abandoned_ = true;
  if (used_ == 0) trim_to(0);
}

void Pool::reserve(uint64_t bytes) {
  if (charge_) charge_->resize(bytes);
  reserved_ = bytes;
  reserved_high = std::max(reserved_high, reserved_);
}

void release_pool_surplus(CUdevice device) {
  for (auto& [handle, pool] : the<Pools>()) {
    if (pool->device().value_or(device) == device) pool->trim_to(pool->release_threshold);
  }
}

std::optional<CUdevice> device_at(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
    use_device(location.id);
    return location.id;
  }
  require(location.type == CU_MEM_LOCATION_TYPE_HOST ||
          (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA && location.id == 0));
  return std::nullopt;
}

}  // namespace cudasim
