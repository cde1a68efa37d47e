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

class Floods {
 public:
  Sample add(uint64_t key, const Sample& sample) {
    constexpr size_t most = 8192;
    const std::lock_guard lock(mutex_);
    if (floods_.size() >= most) {
      std::erase_if(floods_,
                    [&](const auto& entry) { return entry.second.is_over(sample.time_ns); });
      if (floods_.size() >= most / 2) floods_.clear();
    }
    return floods_[key].add(sample, settings().storm_threshold);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<uint64_t, Flood> floods_;
};

// Returns the calls that belong to a storm.
[[gnu::noinline]] Sample add_to_flood(const Droplet& droplet, int64_t now_ns) {
  Trace trace;
  const uint64_t key =
      mix(mix(trace.hash(), hash_python_callables()), reinterpret_cast<uintptr_t>(droplet.kernel));
  const Sample news =
      per_process<Floods>().add(key, {now_ns, sampler.gap(), droplet.bytes, sampler.period()});
  if (news.calls == 0 || driver::is_capturing(droplet.stream)) return {};
  // All of a backward pass's layers have one stack, and its storms mirror the forward pass's.
  const StackFacts facts = facts_about(trace);
  return facts.employer != nullptr && facts.origin.is_background ? Sample{} : news;
}

}  // namespace

void sample_for_storm(const Droplet& droplet) {
  const Undisturbed undisturbed;
  const int64_t began_ns = monotonic_ns();
  const Sample storm = droplet.is_tiny ? add_to_flood(droplet, began_ns) : Sample{};
  if (storm.calls > 0) {
    check({.kind = Kind::storm,
           .api = droplet.api,
           .bytes = storm.bytes,
           .work = droplet.work,
           .calls = storm.calls,
           .is_estimated = storm.period > 1});
  }
  // A test's outcome must not rest on luck.
  const bool is_exact = settings().storm == Alarm::fail && settings().enforcing();
  watch::until_sample = is_exact ? 0 : static_cast<int>(sampler.next_gap(began_ns, monotonic_ns()));
}

}  // namespace guard
