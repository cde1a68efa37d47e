// The counters and budgets of guard.h.
#include "shim/activity/budgets.hpp"

#define GUARD_BUILDING_LIBRARY
#include "guard/guard.h"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/arch/machine.hpp"
#include "shim/lifecycle/load.hpp"
#include "shim/report/text.hpp"
#include "shim/stack/unwinder.hpp"

using namespace guard;

static_assert(GUARD_SYNCS == static_cast<int>(Measure::syncs));
static_assert(GUARD_MEMORY == static_cast<int>(Measure::memory));
static_assert(GUARD_TRANSFERS == static_cast<int>(Counter::transfers));

namespace {

// A caller may pass any int.
bool is_measure(int measure) {
  if (measure >= 0 && measure <= GUARD_MEMORY) return true;
  warn(std::to_string(measure) + " is not a guard_measure");
  return false;
}

}  // namespace

GUARD_EXPORT unsigned long guard_count(int measure) {
  return is_active() && is_measure(measure) ? spent(static_cast<Measure>(measure)) : 0;
}

GUARD_EXPORT Budget* guard_budget_begin() {
  if (!is_active()) return nullptr;
  const Undisturbed undisturbed;
  load_unwinder();
  return open_budget();
}

GUARD_EXPORT void guard_budget_limit(Budget* budget, int measure, unsigned long most) {
  if (budget != nullptr && is_measure(measure)) limit(*budget, static_cast<Measure>(measure), most);
}

GUARD_EXPORT unsigned long guard_budget_used(Budget* budget, int measure) {
  return budget != nullptr && is_measure(measure) ? used(*budget, static_cast<Measure>(measure))
                                                  : 0;
}

GUARD_EXPORT int guard_budget_end(Budget* budget) {
  return budget != nullptr && close_budget(budget) ? 1 : 0;
}
