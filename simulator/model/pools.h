#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "model/devices.h"
#include "model/free_ranges.h"
#include "model/handles.h"
#include "model/progress.h"

namespace cudasim {

inline constexpr size_t kPoolChunk = size_t{32} << 20;

// A stream-ordered pool. Allocations lie side by side in a range of its own, and it holds every
// chunk that one touches, so holes fragment it. A chunk that is wholly free can serve anywhere.
//
// A freed range can be used again at once on its own stream, and on others when the free has
// finished. Its chunks can be released only after the host has synchronised with the free.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  struct Range {
    size_t start;
    size_t size;
  };

  // With no device the pool is in host memory. A `most` of 0 sets no bound.
  explicit Pool(std::optional<CUdevice> device, size_t most = 0);

  // Returns an address, and a claim. The bytes count as used until that is dropped, which frees
  // them as cuMemFree does.
  std::pair<CUdeviceptr, std::shared_ptr<void>> claim(size_t bytes, uint64_t stream);
  // Has the next claim that is dropped freed at this point of a stream instead.
  void free_next_at(Mark mark) { next_free_ = std::move(mark); }

  // The host has synchronised with the frees that `is_seen` picks.
  void see_frees(const std::function<bool(const Mark&)>& is_seen);
  void trim_to(size_t keep);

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
  Range place(size_t size, uint64_t stream);
  void occupy(Range range, int change);
  void give_back(Range range);
  void free(Range range);
  void reserve(uint64_t bytes);

  std::optional<CUdevice> device_;
  std::optional<Charge> charge_;
  size_t most_;
  uint64_t used_ = 0;
  uint64_t reserved_ = 0;

  std::optional<AddressRange> addresses_;  // from its first allocation on
  FreeRanges free_;                        // as offsets in them
  std::map<size_t, int> occupied_;  // by chunk, how many allocations and queued frees touch it
  std::vector<std::pair<Range, Mark>> queued_frees_;
  std::map<std::pair<size_t, uint64_t>, Mark> unseen_frees_;  // the last, by chunk and stream
  std::optional<Mark> next_free_;
};

using Pools = Handles<CUmemoryPool, std::shared_ptr<Pool>, CUDA_ERROR_INVALID_VALUE>;

// Every pool that has a handle or holds memory, since a destroyed one outlives its handle.
using LivingPools = std::map<CUmemoryPool, std::shared_ptr<Pool>>;

// What a synchronisation does: pools see those frees, and shrink to their release thresholds.
void release_pool_surplus(CUdevice device, const std::function<bool(const Mark&)>& is_seen);

// The device of a location, or nothing for the host.
std::optional<CUdevice> device_at(const CUmemLocation& location);

}  // namespace cudasim
