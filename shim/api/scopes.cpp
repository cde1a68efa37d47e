// The scopes of guard.h.
#include "shim/check/scopes.hpp"

#define GUARD_BUILDING_LIBRARY
#include "guard/guard.h"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/arch/machine.hpp"
#include "shim/lifecycle/load.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/libraries.hpp"
#include "shim/report/text.hpp"
#include "shim/stack/unwinder.hpp"

using namespace guard;

static_assert(GUARD_DISALLOW == static_cast<int>(TransferLevel::disallow));
static_assert(GUARD_LOG_EXPLICIT == static_cast<int>(TransferLevel::log_explicit));
static_assert(GUARD_DEVICE_TO_HOST == watch::bit_for(Direction::device_to_host));

GUARD_EXPORT int guard_active() { return is_active() ? 1 : 0; }

// The level is an int, as a caller may pass one that is no guard_level.
GUARD_EXPORT void guard_push_transfer(unsigned chosen, int level) {
  if (guard_active() == 0) return;
  const Undisturbed undisturbed;
  Scope scope = current_scope();
  if (level < GUARD_ALLOW || level > GUARD_DISALLOW_EXPLICIT || chosen > GUARD_ALL_DIRECTIONS) {
    warn("guard_push_transfer(" + std::to_string(chosen) + ", " + std::to_string(level) +
         ") changes nothing: it takes a set of directions, then a level");
    chosen = 0;
  }
  for (const Direction direction : directions) {
    if ((chosen & watch::bit_for(direction)) == 0) continue;
    scope.levels[static_cast<size_t>(direction)] = static_cast<TransferLevel>(level);
  }
  if (level != GUARD_ALLOW) load_unwinder();
  push_scope(scope);
}

GUARD_EXPORT void guard_push_explicit() {
  if (guard_active() == 0) return;
  const Undisturbed undisturbed;
  Scope scope = current_scope();
  scope.is_explicit = true;
  push_scope(scope);
}

GUARD_EXPORT void guard_pop() {
  if (guard_active() != 0 && !pop_scope()) warn("guard_pop was called with no scope open");
}
