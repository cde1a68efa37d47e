#include "shim/state/ledger.hpp"

#include <sched.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace guard {
namespace {

constexpr size_t fewest_slots = 8;

// Addresses are aligned, so only the high bits of the product are any good.
uint64_t scatter(uint64_t address) { return (address ^ (address >> 21)) * 0x9e3779b97f4a7c15; }

}  // namespace

void Ledger::Shard::lock() {
  // It is held for a few instructions, so a wait means that its holder lost the processor.
  for (int tries = 0; busy.exchange(true, std::memory_order_acquire); ++tries) {
    if (tries > 64) sched_yield();
  }
}

size_t Ledger::Shard::home_of(uint64_t address) const {
  return (scatter(address) >> 28) & (slots.size() - 1);
}

size_t Ledger::Shard::place_of(uint64_t address) const {
  size_t place = home_of(address);
  while (slots[place].address != 0 && slots[place].address != address) {
    place = (place + 1) & (slots.size() - 1);
  }
  return place;
}

// Moves later entries back into the gap, so that no search has to step over it.
void Ledger::Shard::erase(size_t place) {
  const size_t mask = slots.size() - 1;
  for (size_t next = (place + 1) & mask; slots[next].address != 0; next = (next + 1) & mask) {
    if (((next - home_of(slots[next].address)) & mask) < ((next - place) & mask)) continue;
    slots[place] = slots[next];
    place = next;
  }
  slots[place] = {};
  --size;
}

void Ledger::Shard::resize(size_t capacity) {
  for (const Charge& charge : std::exchange(slots, std::vector<Charge>(capacity))) {
    if (charge.address != 0) slots[place_of(charge.address)] = charge;
  }
}

Ledger::Shard& Ledger::shard_of(uint64_t address) { return shards_[scatter(address) >> 60]; }

std::optional<Charge> Ledger::add(const Charge& charge) {
  Shard& shard = shard_of(charge.address);
  const std::lock_guard lock(shard);
  if (shard.size * 2 >= shard.slots.size()) {
    shard.resize(std::max(fewest_slots, shard.slots.size() * 2));
  }
  const Charge before = std::exchange(shard.slots[shard.place_of(charge.address)], charge);
  if (before.address != 0) return before;
  ++shard.size;
  return std::nullopt;
}

std::optional<Charge> Ledger::take(uint64_t address) {
  Shard& shard = shard_of(address);
  const std::lock_guard lock(shard);
  if (shard.size == 0) return std::nullopt;
  const size_t place = shard.place_of(address);
  const Charge charge = shard.slots[place];
  if (charge.address == 0) return std::nullopt;
  shard.erase(place);
  if (shard.slots.size() > 8 * fewest_slots && shard.size * 8 < shard.slots.size()) {
    shard.resize(shard.slots.size() / 2);
  }
  return charge;
}

std::vector<Charge> Ledger::take_all_of(Owner owner) {
  std::vector<Charge> taken;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard);
    const size_t first = taken.size();
    for (const Charge& charge : shard.slots) {
      if (charge.address != 0 && charge.owner == owner) taken.push_back(charge);
    }
    for (size_t i = first; i < taken.size(); ++i) shard.erase(shard.place_of(taken[i].address));
  }
  return taken;
}

size_t Ledger::bytes_used() const {
  size_t bytes = sizeof *this;
  for (const Shard& shard : shards_) bytes += shard.slots.capacity() * sizeof(Charge);
  return bytes;
}

}  // namespace guard
