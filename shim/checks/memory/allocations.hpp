// Allocations that a context owns: each is charged until it is freed or its context ends.
#pragma once

#include "shim/checks/call.hpp"
#include "shim/checks/memory/reservation.hpp"
#include "shim/state/ledger.hpp"

namespace guard {

// The current context, as the owner of what is about to be allocated.
struct Home {
  int device;
  Owner owner;
};

// Empty if the thread has no usable context, which the driver will say better than we can.
std::optional<Home> current_home();

void record_allocation(uint64_t address, Home home, Reservation& reservation);

// Makes a call that frees what is at `address`.
CUresult release_allocation(Call& call, uint64_t address);

// Refunds all that a context owned.
void end_ownership(Owner owner);

}  // namespace guard
