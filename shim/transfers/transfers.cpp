#include "shim/transfers/transfers.hpp"

#include <algorithm>

#include "policies/sizes.hpp"
#include "shim/activity/budgets.hpp"
#include "shim/activity/storms.hpp"
#include "shim/activity/waits.hpp"
#include "shim/check/check.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"

namespace guard {

void Transfers::add(std::optional<Place> to, std::optional<Place> from, uint64_t bytes) {
  if (!to || !from || bytes == 0) return;
  all_bytes_ = saturating_add(all_bytes_, bytes);
  const bool is_pageable = *to == pageable || *from == pageable;
  to = std::max(*to, host);
  from = std::max(*from, host);
  if (*to == *from) return;
  const Direction direction = *from == host ? Direction::host_to_device
                              : *to == host ? Direction::device_to_host
                                            : Direction::device_to_device;
  Total& total = totals_[static_cast<size_t>(direction)];
  ++total.count;
  if (is_pageable) total.pageable_bytes = saturating_add(total.pageable_bytes, bytes);
  if (bytes < watch::smallest_transfer.load(std::memory_order_relaxed)) return;
  total.bytes = saturating_add(total.bytes, bytes);
  total.device = *to == host ? *from : *to;
}

void Transfers::add(const Transfers& others) {
  for (size_t direction = 0; direction < totals_.size(); ++direction) {
    const Total& other = others.totals_[direction];
    Total& total = totals_[direction];
    total = {total.count + other.count, saturating_add(total.bytes, other.bytes),
             std::max(total.device, other.device)};
  }
}

bool Transfers::empty() const {
  return std::all_of(totals_.begin(), totals_.end(),
                     [](const Total& total) { return total.count == 0; });
}

// A copy between devices returns at once, whatever its name. So does an asynchronous upload from
// pageable memory that fits the driver's staging buffer.
bool Transfers::makes_host_wait(std::string_view api) const {
  constexpr uint64_t staging_buffer = 2 << 20;
  const Total& up = totals_[static_cast<size_t>(Direction::host_to_device)];
  const Total& down = totals_[static_cast<size_t>(Direction::device_to_host)];
  if (api.find("Async") == std::string_view::npos) return up.count + down.count > 0;
  return up.pageable_bytes > staging_buffer || down.pageable_bytes > 0;
}

CUresult Transfers::make(Call& call) const {
  if (!empty() && !driver::is_capturing(call.stream())) {
    if (!pass(call.name())) return CUDA_ERROR_NOT_PERMITTED;
    for (const Direction direction : directions) {
      if (totals_[static_cast<size_t>(direction)].count > 0) note_transfer(direction);
    }
    if (makes_host_wait(call.name())) call.will_wait(Wait::hidden);
  }
  watch_for_storm(copy_of(all_bytes_, call.name(), call.stream()));
  return call();
}

bool Transfers::pass(std::string_view api, Layer layer, Caller* caller) const {
  const CopyFilter is_spent_above = copy_filter.load(std::memory_order_acquire);
  if (layer == Layer::driver && is_spent_above != nullptr) layer = Layer::driver_beneath_pjrt;
  std::array<Operation, directions.size()> operations{};
  size_t used = 0;
  uint64_t copies = 0;
  for (const Direction direction : directions) {
    const Total& total = totals_[static_cast<size_t>(direction)];
    copies += total.count;
    if (total.bytes == 0) continue;
    operations[used++] = {
        Kind::transfer,           api, total.device, total.bytes, direction, layer,
        total.pageable_bytes == 0};
  }
  if (check(std::span(operations).first(used), caller) == Verdict::refused) return false;
  if (layer >= Layer::pjrt || copies == 0) return true;
  if (is_spent_above != nullptr && watch::any(watch::budgets) && is_spent_above()) {
    count(Counter::transfers, copies);
  } else {
    spend(Measure::transfers, api, copies);
  }
  return true;
}

}  // namespace guard
