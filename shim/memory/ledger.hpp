// The live allocations, by address, so that a free or the end of a context knows what to refund.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace guard {

// Stands for the line that made an allocation. See holders.hpp.
using HolderId = uint16_t;
inline constexpr HolderId no_holder = 0;

struct Charge {
  uint64_t address = 0;  // never 0 in the ledger
  uint64_t bytes = 0;
  uint32_t owner = 0;  // a ContextGeneration, or a pool's id
  int device : 16 = 0;
  HolderId holder = no_holder;
};

// Addresses are aligned, so only the high bits of this hash are well distributed.
inline uint64_t scatter(uint64_t address) {
  return (address ^ (address >> 21)) * 0x9e3779b97f4a7c15;
}

// Open addressing with linear probing, so that recording a charge seldom needs the heap. It is for
// one thread at a time.
struct ChargeTable {
  std::vector<Charge> slots;
  size_t size = 0;

  std::optional<Charge> insert(const Charge& charge);
  std::optional<Charge> remove(uint64_t address);
  void prefetch(uint64_t address) const {
    if (size > 0) __builtin_prefetch(&slots[home_of(address)], 1);
  }

  [[nodiscard]] size_t home_of(uint64_t address) const {
    return (scatter(address) >> 28) & (slots.size() - 1);
  }
  [[nodiscard]] size_t place_of(uint64_t address) const;
  void erase(size_t place);
  void resize(size_t capacity);
};

class Ledger {
 public:
  // Returns the address's earlier charge, if it was freed by a call that we did not see.
  std::optional<Charge> add(const Charge& charge) {
    Shard& shard = shard_of(charge.address);
    const std::lock_guard lock(shard);
    const Charge before = std::exchange(shard.newest, charge);
    if (before.address == 0) return std::nullopt;
    return before.address == charge.address ? before : shard.insert(before);
  }

  std::optional<Charge> take(uint64_t address) {
    Shard& shard = shard_of(address);
    const std::lock_guard lock(shard);
    if (address != shard.newest.address || address == 0) return shard.remove(address);
    return std::exchange(shard.newest, {});
  }

  std::vector<Charge> take_all_of(uint32_t owner);
  std::vector<Charge> copy();

 private:
  struct alignas(64) Shard : ChargeTable {
    std::atomic<bool> busy{false};
    Charge newest;  // a short-lived allocation never reaches the table, which may be out of cache

    void lock() {
      if (busy.exchange(true, std::memory_order_acquire)) wait_for_lock();
    }
    void unlock() { busy.store(false, std::memory_order_release); }
    void wait_for_lock();
  };

  Shard& shard_of(uint64_t address) { return shards_[scatter(address) >> 60]; }

  std::array<Shard, 16> shards_;
};

}  // namespace guard
