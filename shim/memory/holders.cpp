#include "shim/memory/holders.hpp"

#include <algorithm>
#include <map>

#include "shim/check/check.hpp"
#include "shim/check/whereabouts.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/reserve.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/memory/pools.hpp"
#include "shim/memory/virtual_memory.hpp"
#include "shim/process/accounts.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"

namespace guard {
namespace {

constexpr size_t most_named = 8;

struct Holders {
  std::mutex mutex;
  std::map<std::pair<const NamedLine*, const char*>, HolderId> ids;
  std::vector<Holder> by_id{Holder{}};  // the first stands for `no_holder`
};

Holdings add_up_holdings(int device) {
  std::vector<Charge> charges = per_process<Ledger>().copy();
  for (const auto& more : {pooled_charges(), hooks::physical_charges()}) {
    charges.insert(charges.end(), more.begin(), more.end());
  }
  std::map<HolderId, uint64_t> sums;
  for (const Charge& charge : charges) {
    if (charge.holder != no_holder && charge.device == device) sums[charge.holder] += charge.bytes;
  }

  Holdings holdings{.largest = {}, .bytes = accounts[device].held()};
  auto& holders = per_process<Holders>();
  const std::lock_guard lock(holders.mutex);
  for (const auto& [id, bytes] : sums) {
    holdings.largest.emplace_back(holders.by_id[id]).bytes = bytes;
  }
  std::ranges::stable_sort(holdings.largest, std::greater(), &Holder::bytes);
  holdings.largest.resize(std::min(holdings.largest.size(), most_named));
  return holdings;
}

}  // namespace

void watch_holders() {
  holdings_source = add_up_holdings;
  // A limit alone is meant to cost next to nothing, even where allocations are many and tiny.
  if (settings().memory_limit) smallest_with_holder = max_tiny_bytes + 1;
  if (!settings().log.empty() || !settings().enforcing()) smallest_with_holder = 0;
}

HolderId find_holder(const Call& call) {
  const Undisturbed undisturbed;
  const NamedLine* place = place_of_call();
  if (place == nullptr) return no_holder;
  const std::string_view library = library_of_call(call.caller());
  auto& holders = per_process<Holders>();
  const std::lock_guard lock(holders.mutex);
  const std::pair key(place, library.data());
  if (const auto found = holders.ids.find(key); found != holders.ids.end()) return found->second;
  if (holders.by_id.size() > std::numeric_limits<HolderId>::max()) return no_holder;
  holders.by_id.push_back({place, library, 0});
  return holders.ids[key] = holders.by_id.size() - 1;
}

void check_out_of_memory(const Call& call) {
  if (!settings().reports_holders() || !watch::any(watch::always) || is_short_of_memory()) return;
  const auto [device, bytes] =
      call.request().value_or(Call::Request{driver::current_device().value_or(no_device), 0});
  check({.kind = Kind::out_of_memory, .api = call.name(), .device = device, .bytes = bytes});
}

}  // namespace guard
