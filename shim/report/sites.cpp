#include "shim/report/sites.hpp"

#include <bit>

#include "policies/words.hpp"
#include "shim/host/clock.hpp"
#include "shim/report/cells.hpp"
#include "shim/report/json.hpp"

namespace guard {

void DeviceSet::add(int device) {
  if (device < 0 || device >= max_devices) return;
  const uint64_t bit = uint64_t{1} << device % 64;
  if (auto& word = words_[device / 64]; (word.load() & bit) == 0) word |= bit;
}

void DeviceSet::clear() {
  for (auto& word : words_) word = 0;
}

DeviceSet::Text DeviceSet::to_json() const {
  Text text("%s", "[");
  for (int device = 0; device < max_devices; ++device) {
    if ((words_[device / 64] >> device % 64 & 1) == 0) continue;
    text.add("%s%d", text.view().size() > 1 ? "," : "", device);
  }
  return text.add("%s", "]");
}

void WaitedCopies::add(uint64_t copy_id) {
  for (Entry& entry : entries) {
    uint64_t id = entry.id;
    if (id == 0 && entry.id.compare_exchange_strong(id, copy_id)) id = copy_id;
    if (id != copy_id) continue;
    entry.waits.fetch_add(1, std::memory_order_relaxed);
    return;
  }
}

SiteRecord::News SiteRecord::add(Verdict verdict, const Operation& operation, int64_t now_ms) {
  constexpr int64_t pause_ms = 1000;
  if (operation.bytes > 0) bytes.fetch_add(operation.bytes, std::memory_order_relaxed);
  if (operation.wait_ns > 0) wait_ns.fetch_add(operation.wait_ns, std::memory_order_relaxed);
  if (operation.is_estimated) is_estimated.store(true, std::memory_order_relaxed);
  last_time_ms.store(clock_ns(CLOCK_REALTIME_COARSE) / 1'000'000, std::memory_order_relaxed);
  devices.add(operation.device);
  if (verdict == Verdict::failed) failures.fetch_add(operation.calls, std::memory_order_relaxed);
  count.fetch_add(operation.calls, std::memory_order_release);
  const int64_t before_ms = verdict == Verdict::refused ? last_refusal_ms.exchange(now_ms) : 0;
  const unsigned bit = 1U << static_cast<unsigned>(verdict);
  if ((verdicts.load() & bit) == 0 && (verdicts.fetch_or(bit) & bit) == 0) {
    return News::first_of_its_verdict;
  }
  const bool was_told_to = before_ms == 1;  // by explain_again
  const bool paused =
      was_told_to || (before_ms != 0 && now_ms - before_ms >= pause_ms && !is_in_notebook);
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

SiteRecord* SiteTable::insert(uint64_t id, std::string label, std::string members,
                              SitePlace place) {
  auto& size = sizes_[place.is_informational ? 1 : 0];
  if (size.load() >= capacity) return find(id);
  auto* fresh = new SiteRecord{.id = id,
                               .label = std::move(label),
                               .members = std::move(members),
                               .order = sizes_[0] + sizes_[1],
                               .place = place};
  for (size_t slot = id;; ++slot) {
    SiteRecord* record = nullptr;
    if (slots_[slot % slots_.size()].compare_exchange_strong(record, fresh)) {
      ++size;
      return fresh;
    }
    if (record->id == id) {
      delete fresh;
      return record;
    }
  }
}

std::string SiteTable::to_json() const {
  std::vector<const SiteRecord*> records;
  for_each([&](const SiteRecord& record) { records.push_back(&record); });
  return json_array(records, [](const SiteRecord* record) {
    return Members()
        .raw("first", "{" + record->members + "}")
        .text("action", word_for(verdict_words, record->strictest()))
        .number("count", record->count.load())
        .number("failures", record->failures.load())
        .number("bytes", record->bytes.load())
        .number("wait_ns", record->wait_ns.load())
        .number("saving_ns", record->saving_ns.load())
        .raw("devices", record->devices.to_json().view())
        .number("order", record->order)
        .object();
  });
}

}  // namespace guard
