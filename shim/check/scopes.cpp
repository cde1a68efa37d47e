#include "shim/check/scopes.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "shim/host/per_process.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"

namespace guard {
namespace {

struct OpenScope {
  Scope scope;
  OpenScope* outer;
};
GUARD_THREAD_LOCAL OpenScope* innermost = nullptr;

struct PublishedScopes {
  std::mutex mutex;
  std::map<PythonObject, Scope> by_thread;
};

// The directions in which a transfer under `scope` can be a finding.
unsigned watch_bits_for(const Scope& scope) {
  unsigned bits = 0;
  for (const Direction direction : directions) {
    const Operation largest{
        .kind = Kind::transfer, .api = {}, .bytes = UINT64_MAX, .direction = direction};
    if (screen(settings(), scope, largest) != Verdict::allow) bits |= watch::bit_for(direction);
  }
  return bits;
}

void publish_to_workers() {
  const PythonObject thread = this_python_thread();
  if (thread == nullptr) return;
  auto& published = per_process<PublishedScopes>();
  const std::lock_guard lock(published.mutex);
  published.by_thread.erase(thread);
  if (innermost != nullptr) published.by_thread[thread] = innermost->scope;
  const auto is_watched = [](const auto& entry) {
    const Scope& scope = entry.second;
    return watch_bits_for(scope) != 0 || scope.sync.value_or(SyncLevel::allow) != SyncLevel::allow;
  };
  watch::set(watch::inherited_scopes,
             std::any_of(published.by_thread.begin(), published.by_thread.end(), is_watched));
}

void update_watch() {
  publish_to_workers();
  const unsigned watched = watch_bits_for(current_scope());
  watch::in_thread.set = (watch::in_thread.set & ~watch::transfers) | watched;
  watch::in_thread.enabled = (watch::in_thread.enabled & ~watch::transfers) | watched;
}

}  // namespace

Scope current_scope() { return innermost != nullptr ? innermost->scope : Scope{}; }

void push_scope(const Scope& scope) {
  innermost = new OpenScope{scope, innermost};
  update_watch();
}

bool pop_scope() {
  const OpenScope* closed = innermost;
  if (closed == nullptr) return false;
  innermost = closed->outer;
  delete closed;
  update_watch();
  return true;
}

Scope scope_of(PythonObject thread) {
  auto& published = per_process<PublishedScopes>();
  const std::lock_guard lock(published.mutex);
  const auto found = published.by_thread.find(thread);
  return found != published.by_thread.end() ? found->second : Scope{};
}

void watch_transfers() {
  watch::smallest_transfer = settings().transfer_min_size;
  watch::set(watch_bits_for({}), true);
}

}  // namespace guard
