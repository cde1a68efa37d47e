// Size queries, which show the limit as the device's size.
#pragma once

#include "shim/checks/call.hpp"
#include "shim/checks/memory.hpp"
#include "shim/real/driver.hpp"

namespace guard::hooks {

template <typename Size>
CUresult get_sizes(Call& call, Size* free, Size* total) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS || !shows_limit()) return result;
  const Sizes real{free != nullptr ? *free : 0, total != nullptr ? *total : UINT64_MAX};
  const Sizes shown = as_limited(driver::current_device().value_or(-1), real);
  if (free != nullptr) *free = shown.free;
  if (total != nullptr) *total = shown.total;
  return result;
}

template <typename Size>
CUresult get_total(Call& call, Size* total, CUdevice device) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS && shows_limit()) *total = as_limited(device, {0, *total}).total;
  return result;
}

}  // namespace guard::hooks
