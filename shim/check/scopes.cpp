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

struct LentScopes {
  std::mutex mutex;
  std::map<PythonObject, Scope> by_thread;
};

void lend_to_workers() {
  const PythonObject thread = this_python_thread();
  if (thread == nullptr) return;
  auto& lent = per_process<LentScopes>();
  const std::lock_guard lock(lent.mutex);
  lent.by_thread.erase(thread);
  if (innermost != nullptr) lent.by_thread[thread] = innermost->scope;
  const auto is_watched = [](const auto& entry) { return watched_directions(entry.second) != 0; };
  watch::set(watch::lent_scopes,
             std::any_of(lent.by_thread.begin(), lent.by_thread.end(), is_watched));
}

void update_watch() {
  lend_to_workers();
  const unsigned watched = watched_directions(current_scope());
  watch::in_thread.raised = (watch::in_thread.raised & ~watch::transfers) | watched;
  watch::in_thread.heeded = (watch::in_thread.heeded & ~watch::transfers) | watched;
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
  auto& lent = per_process<LentScopes>();
  const std::lock_guard lock(lent.mutex);
  const auto found = lent.by_thread.find(thread);
  return found != lent.by_thread.end() ? found->second : Scope{};
}

unsigned watched_directions(const Scope& scope) {
  unsigned bits = 0;
  for (const Direction direction : directions) {
    const Operation largest{
        .kind = Kind::transfer, .api = {}, .bytes = UINT64_MAX, .direction = direction};
    if (screen(settings(), scope, largest) != Verdict::allow) bits |= watch::bit_for(direction);
  }
  return bits;
}

}  // namespace guard
