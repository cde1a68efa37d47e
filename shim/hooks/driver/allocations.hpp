// Plain and pitched device memory.
#pragma once

#include "policies/sizes.hpp"
#include "shim/checks/allocations.hpp"

namespace guard::hooks {

template <typename Address>
CUresult allocate(Call& call, Address* address, size_t bytes) {
  const auto home = address != nullptr ? current_home() : std::nullopt;
  if (!home) return call();
  Reservation reservation(call.name(), home->device);
  if (!reservation.resize(bytes)) return CUDA_ERROR_OUT_OF_MEMORY;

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
  if (!reservation.resize(product(round_up(width, usual_alignment), height))) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }

  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  reservation.correct(product(*pitch, height));
  record_allocation(*address, *home, reservation);
  return result;
}

// Managed memory is counted but not limited: the driver moves it to the host when it must.
CUresult allocate_managed(Call& call);

// For the paths that the limit does not cover.
CUresult allocate_unlimited(Call& call);

CUresult free_memory(Call& call, CUdeviceptr address);

}  // namespace guard::hooks
