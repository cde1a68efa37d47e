#include "shim/memory/allocations.hpp"

#include "shim/startup/placeholders.hpp"

namespace guard {

std::optional<Home> find_home(CUcontext context) {
  if (const auto device = gaps::current()) {
    return Home{*device, per_process<Owners>().of(nullptr, *device)};
  }
  const unsigned epoch = owners_epoch.load(std::memory_order_acquire);
  const auto device = driver::current_device();
  if (!device || !is_tracked(*device)) return std::nullopt;
  last_home = {context, epoch, {*device, per_process<Owners>().of(context, *device)}};
  return last_home.home;
}

void refund_all_of(Owner owner) {
  for (const Charge& charge : per_process<Ledger>().take_all_of(owner)) {
    refund(charge.device, charge.bytes);
  }
}

}  // namespace guard
