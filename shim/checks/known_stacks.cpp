#include "shim/checks/known_stacks.hpp"

#include <mutex>
#include <unordered_map>

#include "shim/checks/first_call.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"
#include "shim/report/text.hpp"

namespace guard {
namespace {

constexpr size_t most_remembered = 16384;

class KnownStacks {
 public:
  std::optional<StackFacts> find(uint64_t hash) {
    const std::lock_guard lock(mutex_);
    const auto found = facts_.find(hash);
    return found != facts_.end() ? std::optional(found->second) : std::nullopt;
  }

  void add(uint64_t hash, const StackFacts& facts) {
    const std::lock_guard lock(mutex_);
    if (facts_.size() >= most_remembered) facts_.clear();
    facts_[hash] = facts;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<uint64_t, StackFacts> facts_;
};

}  // namespace

StackFacts facts_about(Trace& trace) {
  // After an unload, the same addresses may be another library's.
  const uint64_t hash = mix(trace.hash(), unload_epoch.load(std::memory_order_relaxed));
  auto& known = per_process<KnownStacks>();
  if (const auto facts = known.find(hash)) return *facts;

  if (const auto version = unreadable_python()) {
    warn("cannot read the frames of Python " + *version + ", so sites are native functions");
  }
  const Stack& stack = trace.stack();
  const StackFacts facts{hash_site(find_site(stack)), find_origin(stack),
                         suppressions().match(stack)};
  known.add(hash, facts);
  return facts;
}

}  // namespace guard
