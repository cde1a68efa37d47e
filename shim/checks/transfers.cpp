#include "shim/checks/transfers.hpp"

#include "policies/sizes.hpp"
#include "shim/checks/check.hpp"
#include "shim/state/counters.hpp"
#include "shim/state/watch.hpp"

namespace guard {

void Transfers::add(std::optional<Place> to, std::optional<Place> from, uint64_t bytes) {
  if (!to || !from || *to == *from || bytes == 0) return;
  const Direction direction = *from == host ? Direction::host_to_device
                              : *to == host ? Direction::device_to_host
                                            : Direction::device_to_device;
  Total& total = totals_[static_cast<size_t>(direction)];
  ++total.count;
  if (bytes < watch::smallest_transfer.load(std::memory_order_relaxed)) return;
  total.bytes = sum(total.bytes, bytes);
  total.device = *to == host ? *from : *to;
}

CUresult Transfers::make(Call& call) const {
  std::array<Operation, directions.size()> operations{};
  size_t used = 0;
  uint64_t copies = 0;
  for (const Direction direction : directions) {
    const Total& total = totals_[static_cast<size_t>(direction)];
    copies += total.count;
    if (total.bytes == 0) continue;
    operations[used++] = {Kind::transfer, call.name(), total.device, total.bytes, direction};
  }
  if (check(std::span(operations).first(used)) == Verdict::refused) return CUDA_ERROR_NOT_PERMITTED;
  if (watch::any(watch::counting)) count(Counter::transfers, copies);
  return call();
}

}  // namespace guard
