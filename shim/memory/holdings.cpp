#include "shim/memory/holdings.hpp"

#include <algorithm>
#include <map>

#include "policies/sizes.hpp"
#include "policies/storms.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/memory/charges.hpp"
#include "shim/memory/holders.hpp"
#include "shim/memory/pytorch_cache.hpp"
#include "shim/memory/virtual_memory.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"

namespace guard {
namespace {

// The holders of the driver's allocations, as they were at each device's peak.
struct Peaks {
  std::array<std::atomic<uint64_t>, max_devices> bytes{};
  std::mutex mutex;
  std::map<int, std::vector<Holder>> holders;
};

std::vector<Holder> holders_of_allocations(int device) {
  std::vector<Charge> charges = per_process<Ledger>().copy();
  std::ranges::copy(hooks::physical_charges(), std::back_inserter(charges));
  std::map<HolderId, uint64_t> sums;
  for (const Charge& charge : charges) {
    if (charge.holder != no_holder && charge.device == device) sums[charge.holder] += charge.bytes;
  }
  std::vector<Holder> holders;
  for (const auto& [id, bytes] : sums) holders.emplace_back(holder_with(id)).bytes = bytes;
  return holders;
}

// PyTorch's tensors and its idle cache take the place of the allocations that make up its cache.
Holdings holdings_now(int device, When when) {
  Holdings holdings = pytorchs_tensors(device, when).value_or(Holdings{});
  uint64_t cache = 0;
  for (const Holder& holder : holders_of_allocations(device)) {
    if (holdings.names_tensors && holder.library == pytorchs_allocator) {
      cache += holder.bytes;
    } else {
      holdings.largest.push_back(holder);
    }
  }
  holdings.cached = saturating_sub(cache, holdings.used.value_or(0));
  holdings.bytes = accounts[device].held();
  holdings.used = used_on(device);
  return holdings;
}

Holdings holdings_at_peak(int device) {
  auto& peaks = per_process<Peaks>();
  const auto tensors = pytorchs_tensors(device, When::peak);
  // A process may use PyTorch for little, beside another library that holds most of its memory.
  const bool is_pytorchs =
      tensors && 2 * tensors->used.value_or(0) + 2 * tensors->cached >= tensors->bytes;
  if (is_pytorchs) return *tensors;
  Holdings holdings;
  const std::lock_guard lock(peaks.mutex);
  holdings.largest = peaks.holders[device];
  holdings.bytes = peaks.bytes[device];
  if (used_on(device)) holdings.used = std::min(peak_used_on(device), holdings.bytes);
  return holdings;
}

Holdings add_up_holdings(int device, When when) {
  Holdings holdings = when == When::peak ? holdings_at_peak(device) : holdings_now(device, when);
  if (holdings.cached > 0) holdings.largest.push_back({nullptr, {}, holdings.cached});
  std::ranges::stable_sort(holdings.largest, std::greater(), &Holder::bytes);
  std::ranges::stable_sort(holdings.growing, std::greater(), &Holder::bytes);
  return holdings;
}

}  // namespace

void watch_holdings() {
  // A limit alone is meant to cost next to nothing, even where allocations are many and tiny.
  if (settings().memory_limit) smallest_with_holder = max_tiny_bytes + 1;
  if (!settings().log.empty() || !settings().enforcing()) smallest_with_holder = 0;
  holdings_source = add_up_holdings;
}

void note_holders_if_peak(const Call& call) {
  const int device = call.request().value_or(Call::Request{no_device, 0}).device;
  if (!is_tracked(device)) return;
  // Adding up visits every allocation, so it is done only when the peak has risen by 1/64.
  auto& peaks = per_process<Peaks>();
  const uint64_t held = accounts[device].held();
  if (held - held / 64 <= peaks.bytes[device].load(std::memory_order_relaxed)) return;
  const Undisturbed undisturbed;
  std::vector<Holder> holders = holders_of_allocations(device);
  const std::lock_guard lock(peaks.mutex);
  peaks.holders[device] = std::move(holders);
  peaks.bytes[device] = held;
}

}  // namespace guard
