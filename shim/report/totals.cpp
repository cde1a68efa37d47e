#include "shim/report/totals.hpp"

#include "shim/host/clock.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/counters.hpp"

namespace guard {
namespace {

void add_memory(TotalsText& text) {
  uint64_t peak = 0;
  uint64_t fullest = 0;
  uint64_t all = 0;
  uint64_t used = 0;
  uint64_t peak_used = 0;
  for (int device = 0; device < max_devices; ++device) {
    const uint64_t held = accounts[device].held();
    peak = std::max(peak, accounts[device].peak());
    used = std::max(used, std::min(held, used_on(device).value_or(0)));
    peak_used = std::max(peak_used, peak_used_on(device));
    fullest = std::max(fullest, held);
    all += held;
  }
  text.add(R"(,"held_bytes":%lu,"peak_bytes":%lu,"pinned_bytes":%lu,"peak_pinned_bytes":%lu)",
           fullest, peak, pinned_account.held(), pinned_account.peak());
  if (all != fullest) text.add(R"(,"total_held_bytes":%lu)", all);
  if (peak_used > 0) text.add(R"(,"used_bytes":%lu,"peak_used_bytes":%lu)", used, peak_used);
}

void add_waiting(TotalsText& text, const OngoingWaits& waits) {
  constexpr size_t longest_place = 2300;
  const int64_t now_ns = monotonic_ns();
  const auto interval_ns = static_cast<int64_t>(settings().log_interval_ms * 1'000'000);
  const auto wait = waits.oldest(now_ns - interval_ns);
  if (!wait) return;
  const bool is_named = wait->place != nullptr && wait->place->members.size() <= longest_place;
  const int64_t length_ms = (now_ns - wait->began_ns) / 1'000'000;
  text.add(R"(,"waiting":{%s,"api":"%s","seconds":%ld.%03ld})",
           is_named ? wait->place->members.c_str() : R"("site":null,"user_site":null)", wait->api,
           length_ms / 1000, length_ms % 1000);
}

}  // namespace

uint64_t total_calls() {
  return total(Counter::launches) + total(Counter::allocations) + total(Counter::syncs) +
         total(Counter::transfers);
}

TotalsText describe_totals(const OngoingWaits& waits, const Idleness& idleness) {
  TotalsText text(R"("launches":%lu,"allocations":%lu,"syncs":%lu,"transfers":%lu,)"
                  R"("violations":%lu,"dropped":%lu)",
                  total(Counter::launches), total(Counter::allocations), total(Counter::syncs),
                  total(Counter::transfers), total(Counter::violations), total(Counter::dropped));
  text.add(R"(,"contexts":%lu,"launched_on":%s)", total(Counter::contexts),
           launched_on.to_json().c_str());
  add_memory(text);
  if (const int64_t idle_ms = idleness.idle_ms) {
    text.add(R"(,"idle_seconds":%ld.%03ld)", idle_ms / 1000, idle_ms % 1000);
  }
  if (const uint64_t mib_ms = idleness.mib_ms)
    text.add(R"(,"idle_mib_seconds":%lu)", mib_ms / 1000);
  add_waiting(text, waits);
  return text;
}

}  // namespace guard
