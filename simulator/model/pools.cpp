#include "model/pools.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "machine/settings.h"
#include "model/call.h"

namespace cudasim {
namespace {

// More than the card has, as holes take addresses too.
size_t address_count() { return round_up(settings().memory / 2 * 3 + 8 * kPoolChunk, kPoolChunk); }

std::vector<size_t> chunks_of(Pool::Range range) {
  if (range.size == 0) return {};
  const size_t first = range.start / kPoolChunk;
  std::vector<size_t> chunks((range.start + range.size - 1) / kPoolChunk - first + 1);
  std::iota(chunks.begin(), chunks.end(), first);
  return chunks;
}

}  // namespace

Pool::Pool(std::optional<CUdevice> device, size_t most)
    : device_(device), most_(most), free_(0, address_count()) {
  if (device) charge_.emplace(*device, 0);
}

std::pair<CUdeviceptr, std::shared_ptr<void>> Pool::claim(size_t bytes, uint64_t stream) {
  if (device_) report_held(*device_);
  if (!addresses_) addresses_.emplace(address_count(), kPoolChunk);
  const Range range = place(round_up(bytes, kAlignment), stream);
  try {
    const size_t needed = occupied_.size() * kPoolChunk;
    require(most_ == 0 || needed <= round_up(most_, kPoolChunk), CUDA_ERROR_OUT_OF_MEMORY);
    if (needed > reserved_) reserve(needed);
  } catch (const Failure&) {
    give_back(range);
    throw;
  }
  used_ += bytes;
  used_high = std::max(used_high, used_);
  const auto release = [pool = shared_from_this(), range, bytes](void*) {
    pool->used_ -= bytes;
    pool->free(range);
  };
  return {addresses_->start() + range.start, {this, release}};
}

Pool::Range Pool::place(size_t size, uint64_t stream) {
  std::erase_if(queued_frees_, [this](const auto& queued) {
    const bool is_finished = queued.second.is_finished();
    if (is_finished) give_back(queued.first);
    return is_finished;
  });
  for (auto& [queued, mark] : queued_frees_) {
    if (mark.stream != stream || queued.size < size) continue;
    const Range range{queued.start, size};
    occupy(queued, -1);
    queued = {queued.start + size, queued.size - size};
    occupy(queued, 1);
    occupy(range, 1);
    return range;
  }
  const Range range{free_.take(size), size};
  occupy(range, 1);
  return range;
}

void Pool::occupy(Range range, int change) {
  for (const size_t chunk : chunks_of(range)) {
    if ((occupied_[chunk] += change) == 0) occupied_.erase(chunk);
  }
}

void Pool::give_back(Range range) {
  occupy(range, -1);
  if (range.size > 0) free_.give_back(range.start, range.size);
}

void Pool::free(Range range) {
  const std::optional<Mark> mark = std::exchange(next_free_, std::nullopt);
  if (!mark) {
    give_back(range);
    return trim_to(release_threshold);
  }
  for (const size_t chunk : chunks_of(range)) unseen_frees_[{chunk, mark->stream}] = *mark;
  queued_frees_.emplace_back(range, *mark);
}

void Pool::see_frees(const std::function<bool(const Mark&)>& is_seen) {
  std::erase_if(unseen_frees_, [&](const auto& entry) { return is_seen(entry.second); });
  std::erase_if(queued_frees_, [&](const auto& queued) {
    if (is_seen(queued.second)) give_back(queued.first);
    return is_seen(queued.second);
  });
}

void Pool::trim_to(size_t keep) {
  if (keep >= reserved_) return;
  std::set<size_t> spared;
  for (const auto& [chunk, users] : occupied_) spared.insert(chunk);
  for (const auto& [place, mark] : unseen_frees_) spared.insert(place.first);
  reserve(std::min(reserved_, std::max(round_up(keep, kPoolChunk), spared.size() * kPoolChunk)));
}

void Pool::reserve(uint64_t bytes) {
  if (charge_) charge_->resize(bytes);
  reserved_ = bytes;
  reserved_high = std::max(reserved_high, reserved_);
}

void release_pool_surplus(CUdevice device, const std::function<bool(const Mark&)>& is_seen) {
  for (auto& [handle, pool] : the<LivingPools>()) {
    pool->see_frees(is_seen);
    if (pool->device().value_or(device) == device) pool->trim_to(pool->release_threshold);
  }
  std::erase_if(the<LivingPools>(), [](const auto& entry) {
    return the<Pools>().find(entry.first) == nullptr && entry.second->reserved() == 0;
  });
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
