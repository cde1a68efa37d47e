// Allocations that a context owns, and all frees. Memory is charged until it is freed or its
// context ends.
#pragma once

#include "policies/sizes.hpp"
#include "shim/memory/charges.hpp"
#include "shim/memory/contexts.hpp"
#include "shim/memory/queued.hpp"
#include "shim/memory/reservation.hpp"
#include "shim/memory/virtual_memory.hpp"
#include "shim/real/arrays.hpp"
#include "shim/real/driver.hpp"

namespace guard::hooks {

// Makes a call that asks for `bytes`. If it succeeds, `describe` gives the address and the
// footprint.
template <typename Describe>
CUresult allocate_in_context(Call& call, uint64_t bytes, Describe describe) {
  if (!watch::any(watch::memory)) return allocate_uncharged(call, describe);
  const auto context = current_context_info();
  if (!context) return call();
  Reservation reservation(call.name(), context->device);
  call.note_request({context->device, bytes});
  if (!reservation.reserve(bytes)) return CUDA_ERROR_OUT_OF_MEMORY;

  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  const Charge made = describe();
  if (made.address == 0) return result;
  if (made.bytes != footprint(bytes)) reservation.resize(made.bytes);
  add_charge(
      {made.address, reservation.keep(), context->generation, context->device, holder_of(call)});
  return result;
}

// Makes a call that frees what is under `key`. `stream` is set if the free is only queued.
inline CUresult release(Call& call, uint64_t key, std::optional<CUstream> stream = std::nullopt) {
  // Remove the charge first: once the driver has freed the address, another thread may get it.
  const auto charge = per_process<Ledger>().take(key);
  const CUresult result = call();
  if (result != CUDA_SUCCESS) {
    if (charge) add_charge(*charge);
    return result;
  }
  const bool may_be_graphs = (!charge || charge->device == uncharged) && key < pinned_bit &&
                             watch::any(watch::graphs) && !driver::is_capturing(call.stream());
  const bool was_graphs = may_be_graphs && release_graph_allocation(key, stream);
  if (was_graphs || !charge) return result;
  if (stream && is_pooled(*charge)) mark_queued(charge->device, *stream);
  give_back(*charge);
  return result;
}

template <typename Address>
[[gnu::flatten]] CUresult allocate(Call& call, Address* address, size_t bytes) {
  if (address == nullptr) return call();
  return allocate_in_context(call, bytes, [&] { return Charge{*address, footprint(bytes)}; });
}

template <typename Address, typename Size>
CUresult allocate_pitched(Call& call, Address* address, Size* pitch, size_t width, size_t height) {
  constexpr uint64_t usual_alignment = 512;
  if (address == nullptr || pitch == nullptr) return call();
  const uint64_t bytes = saturating_multiply(round_up(width, usual_alignment), height);
  return allocate_in_context(call, bytes, [&] {
    return Charge{*address, footprint(saturating_multiply(*pitch, height))};
  });
}

[[gnu::flatten]] inline CUresult free_memory(Call& call, CUdeviceptr address) {
  const bool waits = address != 0 && watch::any(watch::waits) && !driver::is_pooled(address);
  if (waits) call.will_wait(Wait::hidden);
  return release(call, address);
}

inline CUresult free_async(Call& call, CUdeviceptr address) {
  return release(call, address, call.stream());
}

// Arrays and mipmaps are charged at an estimate of their size.
template <typename Handle>
CUresult create_levels(Call& call, Handle* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                       unsigned levels) {
  if (handle == nullptr || shape == nullptr) return call();
  const uint64_t bytes = size_of_array(*shape, levels);
  return allocate_in_context(call, bytes, [&] {
    return Charge{ledger_key(*handle, array_bit), footprint(bytes)};
  });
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
  return create_levels(call, array, &shape, 1);
}

inline CUresult destroy_array(Call& call, const void* handle) {
  call.will_wait(Wait::hidden);
  const CUresult result = release(call, ledger_key(handle, array_bit));
  if (result == CUDA_SUCCESS) unmap_from_array(handle);
  return result;
}

// The driver releases pinned memory when the context that pinned it ends.
inline CUresult allocate_pinned(Call& call, void* const* address, size_t bytes) {
  call.note_request({no_device, bytes});
  const CUresult result = call();
  if (result != CUDA_SUCCESS || address == nullptr || *address == nullptr) return result;
  const auto context = current_context_info();
  pinned_account.try_charge(bytes, unlimited);
  add_charge(
      {ledger_key(*address, pinned_bit), bytes, context ? context->generation : 0, no_device});
  pinned_account.note_peak();
  return result;
}

inline CUresult pin(Call& call, void* address, size_t bytes) {
  return allocate_pinned(call, &address, bytes);
}

inline CUresult unpin(Call& call, void* address) {
  return release(call, ledger_key(address, pinned_bit));
}

inline CUresult free_pinned(Call& call, void* address) {
  if (address != nullptr) call.will_wait(Wait::hidden);
  return unpin(call, address);
}

}  // namespace guard::hooks
