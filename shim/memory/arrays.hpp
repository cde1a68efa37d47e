// Arrays and mipmaps, charged at an estimate of their size.
#pragma once

#include "shim/memory/allocations.hpp"
#include "shim/memory/virtual_memory.hpp"
#include "shim/real/arrays.hpp"

namespace guard::hooks {

// Handles share the ledger with addresses, none of which has this bit.
inline uint64_t ledger_key(const void* handle) {
  return reinterpret_cast<uintptr_t>(handle) | uint64_t{1} << 63;
}

template <typename Handle>
CUresult create_levels(Call& call, Handle* handle, const CUDA_ARRAY3D_DESCRIPTOR& shape,
                       unsigned levels) {
  const auto home = handle != nullptr ? current_home() : std::nullopt;
  if (!home) return call();
  Reservation reservation(call.name(), home->device);
  if (!reservation.reserve(size_of_array(shape, levels))) return CUDA_ERROR_OUT_OF_MEMORY;

  const CUresult result = call();
  if (result == CUDA_SUCCESS) record_allocation(ledger_key(*handle), *home, reservation);
  return result;
}

template <typename Descriptor>
CUresult create_array(Call& call, CUarray* array, const Descriptor* given) {
  if (given == nullptr) return call();
  CUDA_ARRAY3D_DESCRIPTOR shape{given->Width,  given->Height,      0,
                                given->Format, given->NumChannels, 0};
  if constexpr (requires { given->Depth; }) {
    shape.Depth = given->Depth;
    shape.Flags = given->Flags;
  }
  return create_levels(call, array, shape, 1);
}

inline CUresult create_mipmap(Call& call, CUmipmappedArray* mipmap,
                              const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  return shape != nullptr ? create_levels(call, mipmap, *shape, levels) : call();
}

inline CUresult destroy_array(Call& call, const void* handle) {
  call.will_wait(Wait::hidden);
  const CUresult result = release_allocation(call, ledger_key(handle));
  if (result == CUDA_SUCCESS) unmap_from_array(handle);
  return result;
}

}  // namespace guard::hooks
