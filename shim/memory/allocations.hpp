// Allocations that a context owns: each is charged until it is freed or its context ends.
#pragma once

#include "shim/check/call.hpp"
#include "shim/memory/contexts.hpp"
#include "shim/memory/ledger.hpp"
#include "shim/memory/pools.hpp"
#include "shim/memory/reservation.hpp"
#include "shim/real/driver.hpp"

namespace guard {

// The current context, as the owner of what is about to be allocated.
struct Home {
  int device;
  Owner owner;
};

struct KnownHome {
  CUcontext context = nullptr;
  unsigned epoch = 0;
  Home home{};
};
GUARD_THREAD_LOCAL inline KnownHome last_home;
std::optional<Home> find_home(CUcontext context);

// Empty if the thread has no usable context, which the driver will say better than we can.
inline std::optional<Home> current_home() {
  CUcontext context = driver::current_context();
  const bool is_known = context == last_home.context && !watch::any(watch::unsettled) &&
                        owners_epoch.load(std::memory_order_acquire) == last_home.epoch;
  return is_known ? last_home.home : find_home(context);
}

inline void add_charge(const Charge& charge) {
  if (const auto stale = per_process<Ledger>().add(charge)) refund(stale->device, stale->bytes);
}

inline void record_allocation(uint64_t address, Home home, Reservation& reservation) {
  if (address != 0) add_charge({address, reservation.keep(), home.owner, home.device});
}

// Makes a call that frees what is at `address`.
inline CUresult release_allocation(Call& call, uint64_t address) {
  // Taken first: once the driver has freed the address, another thread may be given it.
  const auto charge = per_process<Ledger>().take(address);
  if (!charge) return release_pooled(call, address);
  const CUresult result = call();
  if (result == CUDA_SUCCESS) refund(charge->device, charge->bytes);
  if (result != CUDA_SUCCESS) add_charge(*charge);
  return result;
}

// Refunds all that a context owned.
void refund_all_of(Owner owner);

}  // namespace guard
