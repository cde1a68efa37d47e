#include "shim/activity/storms.hpp"

#include <mutex>
#include <unordered_map>

#include "policies/storms.hpp"
#include "shim/check/caller.hpp"
#include "shim/check/check.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"

namespace guard {
namespace {

GUARD_THREAD_LOCAL Sampler sampler;

class StormCounters {
 public:
  Sample add(uint64_t key, const Sample& sample) {
    constexpr size_t most = 8192;
    const std::lock_guard lock(mutex_);
    if (counters_.size() >= most) {
      std::erase_if(counters_,
                    [&](const auto& entry) { return entry.second.is_over(sample.time_ns); });
      if (counters_.size() >= most / 2) counters_.clear();
    }
    return counters_[key].add(sample, settings().storm_threshold);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<uint64_t, StormCounter> counters_;
};

// Returns the calls that belong to a storm.
[[gnu::noinline]] Sample count_for_storm(const StormCall& call, int64_t now_ns) {
  Trace trace;
  const uint64_t key =
      mix(mix(trace.hash(), hash_python_callables()), reinterpret_cast<uintptr_t>(call.kernel));
  const Sample news =
      per_process<StormCounters>().add(key, {now_ns, sampler.gap(), call.bytes, sampler.period()});
  if (news.calls == 0 || driver::is_capturing(call.stream)) return {};
  // All of a backward pass's layers have one stack, and its storms mirror the forward pass's.
  const StackFacts facts = facts_about(trace);
  return facts.worker_framework != nullptr && facts.origin.is_background ? Sample{} : news;
}

}  // namespace

void sample_for_storm(const StormCall& call) {
  const Undisturbed undisturbed;
  const int64_t began_ns = monotonic_ns();
  const Sample storm = call.is_tiny ? count_for_storm(call, began_ns) : Sample{};
  if (storm.calls > 0) {
    check({.kind = Kind::storm,
           .api = call.api,
           .bytes = storm.bytes,
           .work = call.work,
           .calls = storm.calls,
           .is_estimated = storm.period > 1});
  }
  // Under `fail` every call is sampled, so that a test's result is deterministic.
  const bool is_exact = settings().storm == WasteLevel::fail && settings().enforcing();
  watch::until_sample = is_exact ? 0 : static_cast<int>(sampler.next_gap(began_ns, monotonic_ns()));
}

}  // namespace guard
