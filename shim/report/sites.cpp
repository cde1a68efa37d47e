#include "shim/report/sites.hpp"

#include <bit>

namespace guard {

SiteRecord::News SiteRecord::add(Verdict verdict, uint64_t more_bytes, int64_t now_ms) {
  constexpr int64_t pause_ms = 1000;
  count.fetch_add(1, std::memory_order_relaxed);
  bytes.fetch_add(more_bytes, std::memory_order_relaxed);
  const int64_t before_ms = verdict == Verdict::refused ? last_refusal_ms.exchange(now_ms) : 0;
  const unsigned bit = 1U << static_cast<unsigned>(verdict);
  if ((verdicts.load() & bit) == 0 && (verdicts.fetch_or(bit) & bit) == 0) {
    return News::first_of_its_verdict;
  }
  const bool paused = before_ms != 0 && now_ms - before_ms >= pause_ms;
  return paused ? News::refused_after_a_pause : News::none;
}

Verdict SiteRecord::strictest() const {
  return static_cast<Verdict>(std::bit_width(verdicts.load() | 1U) - 1);
}

SiteRecord* SiteTable::find(uint64_t id) const {
  for (size_t place = id;; ++place) {
    SiteRecord* record = slots_[place % slots_.size()].load(std::memory_order_acquire);
    if (record == nullptr || record->id == id) return record;
  }
}

SiteRecord* SiteTable::insert(uint64_t id, std::string label) {
  if (size_.load() >= capacity) return find(id);
  auto* fresh = new SiteRecord{.id = id, .label = std::move(label)};
  for (size_t place = id;; ++place) {
    SiteRecord* record = nullptr;
    if (slots_[place % slots_.size()].compare_exchange_strong(record, fresh)) {
      ++size_;
      return fresh;
    }
    if (record->id == id) {
      delete fresh;
      return record;
    }
  }
}

}  // namespace guard
