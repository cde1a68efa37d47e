#include "shim/memory/ledger.hpp"

#include <sched.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace guard {
namespace {

constexpr size_t fewest_slots = 8;

}  // namespace

void Ledger::Shard::wait_for_lock() {
  // The lock is held for a few instructions, so a long wait means that its holder was preempted.
  for (int tries = 0; busy.exchange(true, std::memory_order_acquire); ++tries) {
    if (tries > 64) sched_yield();
  }
}

size_t ChargeTable::place_of(uint64_t address) const {
  size_t place = home_of(address);
  while (slots[place].address != 0 && slots[place].address != address) {
    place = (place + 1) & (slots.size() - 1);
  }
  return place;
}

// Moves later entries back into the gap, so that no search has to step over it.
void ChargeTable::erase(size_t place) {
  const size_t mask = slots.size() - 1;
  for (size_t next = (place + 1) & mask; slots[next].address != 0; next = (next + 1) & mask) {
    if (((next - home_of(slots[next].address)) & mask) < ((next - place) & mask)) continue;
    slots[place] = slots[next];
    place = next;
  }
  slots[place] = {};
  --size;
}

void ChargeTable::resize(size_t capacity) {
  for (const Charge& charge : std::exchange(slots, std::vector<Charge>(capacity))) {
    if (charge.address != 0) slots[place_of(charge.address)] = charge;
  }
}

std::optional<Charge> ChargeTable::insert(const Charge& charge) {
  if (size * 2 >= slots.size()) resize(std::max(fewest_slots, slots.size() * 2));
  const Charge before = std::exchange(slots[place_of(charge.address)], charge);
  if (before.address != 0) return before;
  ++size;
  return std::nullopt;
}

std::optional<Charge> ChargeTable::remove(uint64_t address) {
  if (size == 0) return std::nullopt;
  const size_t place = place_of(address);
  const Charge charge = slots[place];
  if (charge.address == 0) return std::nullopt;
  erase(place);
  if (slots.size() > 8 * fewest_slots && size * 8 < slots.size()) resize(slots.size() / 2);
  return charge;
}

std::vector<Charge> Ledger::take_all_of(uint32_t owner) {
  std::vector<Charge> taken;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard);
    const size_t first = taken.size();
    for (const Charge& charge : shard.slots) {
      if (charge.address != 0 && charge.owner == owner) taken.push_back(charge);
    }
    for (size_t i = first; i < taken.size(); ++i) shard.erase(shard.place_of(taken[i].address));
    if (shard.newest.address != 0 && shard.newest.owner == owner) {
      taken.push_back(std::exchange(shard.newest, {}));
    }
  }
  return taken;
}

std::vector<Charge> Ledger::copy() {
  std::vector<Charge> all;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard);
    std::ranges::copy_if(shard.slots, std::back_inserter(all), &Charge::address);
    if (shard.newest.address != 0) all.push_back(shard.newest);
  }
  return all;
}

}  // namespace guard
