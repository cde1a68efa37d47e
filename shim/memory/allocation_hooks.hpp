// Plain and pitched device memory.
#pragma once

#include "policies/sizes.hpp"
#include "shim/memory/allocations.hpp"

namespace guard::hooks {

template <typename Address>
[[gnu::flatten]] CUresult allocate(Call& call, Address* address, size_t bytes) {
  const auto home = address != nullptr ? current_home() : std::nullopt;
  if (!home) return call();
  Reservation reservation(call.name(), home->device);
  if (!reservation.reserve(bytes)) return CUDA_ERROR_OUT_OF_MEMORY;

  const CUresult result = call();
  if (result == CUDA_SUCCESS) record_allocation(*address, *home, reservation);
  return result;
}

template <typename Address, typename Size>
CUresult allocate_pitched(Call& call, Address* address, Size* pitch, size_t width, size_t height) {
  constexpr uint64_t usual_alignment = 512;
  const auto home = address != nullptr && pitch != nullptr ? current_home() : std::nullopt;
  if (!home) return call();
  Reservation reservation(call.name(), home->device);
  if (!reservation.reserve(product(round_up(width, usual_alignment), height))) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }

  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  reservation.resize(product(*pitch, height));
  record_allocation(*address, *home, reservation);
  return result;
}

[[gnu::flatten]] inline CUresult free_memory(Call& call, CUdeviceptr address) {
  if (address != 0) call.will_wait(Wait::hidden);
  return release_allocation(call, address);
}

inline CUresult free_in_order(Call& call, CUdeviceptr address) {
  return release_allocation(call, address);
}

}  // namespace guard::hooks
