#pragma once

#include <map>
#include <set>

#include "model/addresses.h"
#include "model/errors.h"

namespace cudasim {

// The unused parts of a range of addresses. A request gets the smallest that fits.
class FreeRanges {
 public:
  FreeRanges(CUdeviceptr start, size_t bytes) { insert(start, bytes); }

  CUdeviceptr take(size_t bytes, size_t alignment = kAlignment) {
    const size_t padded = checked_sum(bytes, alignment - kAlignment, CUDA_ERROR_OUT_OF_MEMORY);
    const auto best = by_size_.lower_bound({padded, 0});
    require(best != by_size_.end(), CUDA_ERROR_OUT_OF_MEMORY);

    const auto [size, start] = *best;
    const CUdeviceptr taken = round_up(start, alignment);
    erase(start);
    insert(start, taken - start);
    insert(taken + bytes, start + size - (taken + bytes));
    return taken;
  }

  void give_back(CUdeviceptr start, size_t bytes) {
    if (by_start_.contains(start + bytes)) bytes += erase(start + bytes);
    if (auto before = by_start_.lower_bound(start); before != by_start_.begin()) {
      --before;
      if (before->first + before->second == start) {
        start = before->first;
        bytes += erase(start);
      }
    }
    insert(start, bytes);
  }

 private:
  void insert(CUdeviceptr start, size_t bytes) {
    if (bytes == 0) return;
    by_start_.emplace(start, bytes);
    by_size_.emplace(bytes, start);
  }

  size_t erase(CUdeviceptr start) {
    const size_t bytes = by_start_.extract(start).mapped();
    by_size_.erase({bytes, start});
    return bytes;
  }

  std::map<CUdeviceptr, size_t> by_start_;
  std::set<std::pair<size_t, CUdeviceptr>> by_size_;
};

}  // namespace cudasim
