#include "shim/checks/memory/allocations.hpp"

#include "shim/checks/memory/pools.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/real/driver.hpp"
#include "shim/state/deferred.hpp"
#include "shim/state/owners.hpp"

namespace guard {
namespace {

struct KnownHome {
  CUcontext context = nullptr;
  unsigned epoch = 0;
  Home home{};
};
GUARD_THREAD_LOCAL KnownHome last_home;

void add(const Charge& charge) {
  if (const auto stale = per_process<Ledger>().add(charge)) refund(stale->device, stale->bytes);
}

}  // namespace

std::optional<Home> current_home() {
  if (const auto device = gaps::current()) {
    return Home{*device, per_process<Owners>().of(nullptr, *device)};
  }
  CUcontext context = driver::current_context();
  const unsigned epoch = owners_epoch.load(std::memory_order_acquire);
  if (context != last_home.context || epoch != last_home.epoch) {
    const auto device = driver::current_device();
    if (!device || !is_tracked(*device)) return std::nullopt;
    last_home = {context, epoch, {*device, per_process<Owners>().of(context, *device)}};
  }
  return last_home.home;
}

void record_allocation(uint64_t address, Home home, Reservation& reservation) {
  if (address != 0) add({address, reservation.keep(), home.owner, home.device});
}

CUresult release_allocation(Call& call, uint64_t address) {
  // Taken first: once the driver has freed the address, another thread may be given it.
  const auto charge = per_process<Ledger>().take(address);
  if (!charge) return release_pooled(call, address);
  const CUresult result = call();
  if (result == CUDA_SUCCESS) refund(charge->device, charge->bytes);
  if (result != CUDA_SUCCESS) add(*charge);
  return result;
}

void end_ownership(Owner owner) {
  per_process<Owners>().end(owner);
  for (const Charge& charge : per_process<Ledger>().take_all_of(owner)) {
    refund(charge.device, charge.bytes);
  }
}

}  // namespace guard
