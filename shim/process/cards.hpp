// What the process knows of each device beside its account: which card it is, whether it has a
// context there, and how much of its frameworks' caches is in use. A signal handler may read these.
#pragma once

#include <optional>

#include "shim/process/accounts.hpp"

namespace guard {

struct CacheUse {
  std::atomic<uint64_t> bytes{0};
  std::atomic<uint64_t> peak{0};  // This is 0 until the framework has reported any use.
};

struct PytorchCache;

struct Card {
  std::atomic<bool> is_named{false};  // The next two members may be read once this is set.
  std::array<char, 48> uuid{};
  std::optional<int> number;  // This is the host's number for it, if that is known.

  std::atomic<bool> has_context{false};
  CacheUse pytorch;
  std::atomic<PytorchCache*> pytorch_cache{nullptr};  // memory/pytorch_cache.cpp owns this.
  CacheUse xla;
};
constinit inline std::array<Card, max_devices> cards{};

// Returns nothing if no framework reports its use. A reading may predate the release of a cache, so
// it is capped at what is held.
inline std::optional<uint64_t> used_on(int device) {
  const Card& card = cards[device];
  if (card.pytorch.peak + card.xla.peak == 0) return std::nullopt;
  return std::min(card.pytorch.bytes + card.xla.bytes, accounts[device].held());
}

inline uint64_t peak_used_on(int device) {
  return std::min(cards[device].pytorch.peak + cards[device].xla.peak, accounts[device].peak());
}

// XLA has to be asked for its use. The PJRT hooks set this once it has a client.
inline std::atomic<void (*)()> pool_reader{nullptr};

// This takes the framework's locks, so it is not for a signal handler.
inline void read_pool_use() {
  if (const auto reader = pool_reader.load()) reader();
}

}  // namespace guard
