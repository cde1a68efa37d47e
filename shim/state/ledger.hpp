// The live allocations, by address, so that a free or the end of a context knows what to refund.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace guard {

// One life of one context. Handles will not do: the driver reuses them.
using Owner = uint32_t;

struct Charge {
  uint64_t address = 0;  // never 0 in the ledger
  uint64_t bytes = 0;
  Owner owner = 0;
  int device = 0;
};

class Ledger {
 public:
  // Returns the charge that was left at that address by a free that we did not see.
  std::optional<Charge> add(const Charge& charge);
  std::optional<Charge> take(uint64_t address);
  std::vector<Charge> take_all_of(Owner owner);

  [[nodiscard]] size_t bytes_used() const;

 private:
  // Open addressing with linear probing, so that an allocation costs no allocation.
  struct alignas(64) Shard {
    std::atomic<bool> busy{false};
    std::vector<Charge> slots;
    size_t size = 0;

    void lock();
    void unlock() { busy.store(false, std::memory_order_release); }
    [[nodiscard]] size_t home_of(uint64_t address) const;
    [[nodiscard]] size_t place_of(uint64_t address) const;
    void erase(size_t place);
    void resize(size_t capacity);
  };

  Shard& shard_of(uint64_t address);

  std::array<Shard, 16> shards_;
};

}  // namespace guard
