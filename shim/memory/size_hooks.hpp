// Size queries, which show the limit as the device's size.
#pragma once

#include <algorithm>

#include "policies/sizes.hpp"
#include "shim/memory/pools.hpp"
#include "shim/memory/sizes.hpp"
#include "shim/process/devices.hpp"
#include "shim/real/driver.hpp"

namespace guard::hooks {

template <typename Size>
CUresult get_sizes(Call& call, Size* free, Size* total) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) note_size_query();
  if (result != CUDA_SUCCESS || !shows_limit()) return result;
  const auto device = driver::current_device();
  if (!device || !is_tracked(*device)) return result;
  refresh_pools();
  const uint64_t limit = limits_on(*device).memory;
  if (free != nullptr) *free = std::min<uint64_t>(*free, rest(limit, held_on(*device)));
  if (total != nullptr) *total = std::min<uint64_t>(*total, limit);
  return result;
}

template <typename Size>
CUresult get_total(Call& call, Size* total) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS && shows_limit()) *total = limited_total(*total);
  return result;
}

}  // namespace guard::hooks
