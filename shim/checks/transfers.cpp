#include "shim/checks/transfers.hpp"

#include <algorithm>

#include "policies/sizes.hpp"
#include "shim/checks/check.hpp"
#include "shim/real/driver.hpp"
#include "shim/real/pjrt_plugin.hpp"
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

void Transfers::add(const Transfers& others) {
  for (size_t direction = 0; direction < totals_.size(); ++direction) {
    const Total& other = others.totals_[direction];
    Total& total = totals_[direction];
    total = {total.count + other.count, sum(total.bytes, other.bytes),
             std::max(total.device, other.device)};
  }
}

bool Transfers::empty() const {
  return std::all_of(totals_.begin(), totals_.end(),
                     [](const Total& total) { return total.count == 0; });
}

CUresult Transfers::make(Call& call) const {
  const bool goes = empty() || driver::is_capturing(call.stream()) || pass(call.name());
  return goes ? call() : CUDA_ERROR_NOT_PERMITTED;
}

bool Transfers::pass(std::string_view api, Layer layer) const {
  if (layer == Layer::driver && pjrt::real_table != nullptr) layer = Layer::driver_beneath_pjrt;
  std::array<Operation, directions.size()> operations{};
  size_t used = 0;
  uint64_t copies = 0;
  for (const Direction direction : directions) {
    const Total& total = totals_[static_cast<size_t>(direction)];
    copies += total.count;
    if (total.bytes == 0) continue;
    operations[used++] = {Kind::transfer, api, total.device, total.bytes, direction, layer};
  }
  if (check(std::span(operations).first(used)) == Verdict::refused) return false;
  if (watch::any(watch::counting) && layer != Layer::pjrt) count(Counter::transfers, copies);
  return true;
}

}  // namespace guard
