#include "shim/report/ongoing_waits.hpp"

#include <utility>

namespace guard {

OngoingWaits::Slot* OngoingWaits::begin(const Wait& wait) {
  for (Slot& slot : slots_) {
    if (slot.is_taken.load(std::memory_order_relaxed) || slot.is_taken.exchange(true)) continue;
    slot.place.store(wait.place, std::memory_order_release);
    slot.api.store(wait.api, std::memory_order_release);
    slot.began_ns.store(wait.began_ns, std::memory_order_release);
    return &slot;
  }
  return nullptr;
}

void OngoingWaits::end(Slot* slot) {
  if (slot == nullptr) return;
  slot->began_ns.store(0, std::memory_order_release);
  slot->is_taken.store(false, std::memory_order_release);
}

std::optional<OngoingWaits::Wait> OngoingWaits::oldest(int64_t begun_by_ns) const {
  const auto rank = [](const Wait& wait) {
    return std::pair(wait.place == nullptr || !wait.place->has_user_site, wait.began_ns);
  };
  std::optional<Wait> best;
  for (const Slot& slot : slots_) {
    const int64_t began_ns = slot.began_ns;
    const Wait wait{slot.place, slot.api, began_ns};
    if (began_ns == 0 || began_ns > begun_by_ns || began_ns != slot.began_ns) continue;
    if (!best || rank(wait) < rank(*best)) best = wait;
  }
  return best;
}

}  // namespace guard
