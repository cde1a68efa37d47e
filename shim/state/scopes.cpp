#include "shim/state/scopes.hpp"

#include "shim/state/configuration.hpp"
#include "shim/state/watch.hpp"

namespace guard {
namespace {

struct OpenScope {
  Scope scope;
  OpenScope* outer;
};
GUARD_THREAD_LOCAL OpenScope* innermost = nullptr;

void update_watch() {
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
