// What becomes of an allocation's charge, from the call that makes it to the one that frees it.
// The process's one ledger holds device memory, pooled memory, arrays and pinned host memory.
#pragma once

#include "shim/activity/budgets.hpp"
#include "shim/check/whereabouts.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/memory/holders.hpp"
#include "shim/memory/limits.hpp"
#include "shim/memory/pools.hpp"
#include "shim/memory/pytorch_cache.hpp"

namespace guard {

// A charge's device is `no_device` for pinned memory, which is counted but never limited. It is
// `uncharged` if no limit, log or budget needed the allocation charged. Its size is still kept,
// with no driver call, in case a budget opens later and sees it freed.
inline constexpr int uncharged = no_device - 1;

// No device's address has these bits, so they keep pinned memory and the handles of arrays apart.
inline constexpr uint64_t pinned_bit = uint64_t{1} << 62;
inline constexpr uint64_t array_bit = uint64_t{1} << 63;
inline uint64_t ledger_key(const void* handle, uint64_t bit) {
  return reinterpret_cast<uintptr_t>(handle) | bit;
}

inline uint64_t smallest_with_holder = UINT64_MAX;  // It is set when the library loads.

[[gnu::noinline]] inline HolderId find_holder(const Call& call) {
  const Undisturbed undisturbed;
  const std::string_view library = library_of_call(call.caller());
  if (library == pytorchs_allocator) watch_pytorchs_cache();
  return holder_at(place_of_call(), library);
}

// Call this after an allocation has succeeded.
inline HolderId holder_of(const Call& call) {
  return call.request().value_or(Call::Request{}).bytes >= smallest_with_holder ? find_holder(call)
                                                                                : no_holder;
}

inline void refund(const Charge& charge) {
  if (is_pooled(charge)) {
    remove_from_pool(charge);
  } else if (charge.device == no_device) {
    pinned_account.refund(charge.bytes);
  } else if (charge.device != uncharged) {
    refund(charge.device, charge.bytes);
  }
}

// Refunds memory that the program has given back, and tells the budgets.
inline void give_back(const Charge& charge) {
  refund(charge);
  if (charge.device != no_device) note_freed(charge.bytes);
}

inline void give_back_all_of(uint32_t generation) {
  for (const Charge& charge : per_process<Ledger>().take_all_of(generation)) give_back(charge);
}

// The address may still be charged, as to a context that another thread is destroying.
inline void add_charge(const Charge& charge) {
  if (charge.address == 0) return;
  if (const auto stale = per_process<Ledger>().add(charge)) refund(*stale);
}

// Makes a call that allocates. If it succeeds, `describe` gives the address and the size.
template <typename Describe>
CUresult allocate_uncharged(Call& call, Describe describe) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  const Charge made = describe();
  add_charge({.address = made.address, .bytes = made.bytes, .device = uncharged});
  return result;
}

}  // namespace guard
