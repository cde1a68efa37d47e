// The driver's and NVML's size queries, which show the limit as the device's size.
#pragma once

#include <algorithm>
#include <cstring>

#include "policies/memory.hpp"
#include "shim/check/call.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/memory/exhaustion.hpp"
#include "shim/memory/limits.hpp"
#include "shim/memory/pools.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"
#include "shim/real/nvml_api.hpp"

namespace guard::hooks {

// A large allocation that follows a size query may be a preallocation.
inline void note_size_query() {
  if (has_run_out.exchange(false)) return;
  if (preallocation_threshold(settings())) watch::set(watch::size_queried, true);
}

// A program that has used its memory since the query is no longer sizing a preallocation.
inline void note_use_of_memory() {
  if (watch::any(watch::size_queried)) watch::set(watch::size_queried, false);
}

template <typename Size>
CUresult get_sizes(Call& call, Size* free, Size* total) {
  settle_retries(Retry::given_up);
  const CUresult result = call();
  if (result == CUDA_SUCCESS) note_size_query();
  if (result != CUDA_SUCCESS || !shows_limit(settings())) return result;
  const auto device = driver::current_device();
  if (!device || !is_tracked(*device)) return result;
  refresh_pools();
  const uint64_t limit = limits_on(*device).memory;
  if (free != nullptr) *free = shown_free(*free, limit, held_on(*device));
  if (total != nullptr) *total = std::min<uint64_t>(*total, limit);
  return result;
}

template <typename Size>
CUresult get_total(Call& call, Size* total) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS && shows_limit(settings())) *total = shown_total(settings(), *total);
  return result;
}

template <typename Sizes>
NvmlResult nvml_get_sizes(Call& call, NvmlDevice device, Sizes* sizes) {
  const auto result = static_cast<NvmlResult>(call());
  if (result != nvml_success) return result;
  note_size_query();
  if (shown_total(settings(), sizes->total) == sizes->total) return result;
  const Undisturbed undisturbed;
  std::array<char, nvml_longest_uuid> uuid{};
  GUARD_REAL(nvmlDeviceGetUUID, device, uuid.data(), nvml_longest_uuid);
  // The driver gives a MIG instance the same digits, and we spell all of its UUIDs with `GPU`.
  if (std::string_view(uuid.data()).starts_with("MIG-")) std::memcpy(uuid.data(), "GPU", 3);
  refresh_pools();
  sizes->total = shown_total(settings(), sizes->total);
  sizes->free = shown_free(sizes->free, sizes->total, held_on_uuid(uuid.data()));
  sizes->used = sizes->total - sizes->free;
  if constexpr (requires { sizes->reserved; }) sizes->reserved = 0;
  return result;
}

}  // namespace guard::hooks
