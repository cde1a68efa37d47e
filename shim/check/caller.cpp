#include "shim/check/caller.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "policies/site.hpp"
#include "shim/check/scopes.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/report/project.hpp"
#include "shim/report/text.hpp"
#include "shim/stack/waiting_thread.hpp"

namespace guard {
namespace {

constexpr size_t max_remembered = 16384;

class KnownStacks {
 public:
  std::optional<StackFacts> find(uint64_t hash) {
    const std::lock_guard lock(mutex_);
    const auto found = facts_.find(hash);
    return found != facts_.end() ? std::optional(found->second) : std::nullopt;
  }

  void add(uint64_t hash, const StackFacts& facts) {
    const std::lock_guard lock(mutex_);
    if (facts_.size() >= max_remembered) facts_.clear();
    facts_[hash] = facts;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<uint64_t, StackFacts> facts_;
};

bool has_probe_symbol(const Framework& framework) {
  struct Probes {
    std::mutex mutex;
    std::unordered_map<const Framework*, bool> found;
  };
  auto& probes = per_process<Probes>();
  const std::lock_guard lock(probes.mutex);
  const auto [entry, is_new] = probes.found.try_emplace(&framework);
  if (is_new) entry->second = has_symbol_with(framework.probe_modules, framework.probe_symbol);
  return entry->second;
}

}  // namespace

StackFacts facts_about(const Stack& stack) {
  Origin origin = find_origin(stack);
  if (origin.needs_probe_symbol && !has_probe_symbol(*origin.framework))
    origin.is_unclassified = true;
  const auto is_caches = [](const Frame& frame) { return framework_cached_by(frame.path); };
  return {hash_sites(find_site(stack), find_user_site(stack)),
          origin,
          suppressions().match(stack),
          find_worker_framework(stack),
          find_wait_place(stack, origin),
          std::ranges::any_of(stack.native, is_caches)};
}

StackFacts facts_about(Trace& trace) {
  // After an unload, the same addresses may be another library's.
  const uint64_t hash = mix(trace.hash(), unload_epoch.load(std::memory_order_relaxed));
  auto& known = per_process<KnownStacks>();
  if (const auto facts = known.find(hash)) return *facts;

  if (const auto version = unreadable_python()) {
    warn("cannot read the frames of Python " + *version + ", so sites are native functions");
  }
  const StackFacts facts = facts_about(trace.stack());
  known.add(hash, facts);
  return facts;
}

Caller::Caller() : facts(facts_about(trace)), scope(current_scope()) {
  if (facts.worker_framework == nullptr) {
    watch::in_thread.enabled &= ~watch::inherited_scopes;
  } else if (const auto waiting =
                 find_thread_waiting_in(facts.worker_framework->worker_awaited_in)) {
    trace.borrow(waiting->frame);
    facts = facts_about(trace);
    scope = scope.inside(scope_of(waiting->thread));
  }
}

}  // namespace guard
