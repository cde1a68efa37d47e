#include "shim/activity/budgets.hpp"

#include <mutex>
#include <vector>

#include "shim/activity/recording.hpp"
#include "shim/check/caller.hpp"
#include "shim/check/check.hpp"
#include "shim/host/fork_gate.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/accounts.hpp"

namespace guard {
namespace {

// A forked child is still inside its parent's blocks, so it keeps the list, with a new lock. The
// list changes only inside a NoFork.
constinit std::vector<Budget*>* open_in_process = nullptr;

struct OpenBudgets {
  std::mutex mutex;

  static std::vector<Budget*>& all() {
    if (open_in_process == nullptr) open_in_process = new std::vector<Budget*>;
    return *open_in_process;
  }
};

constexpr unsigned needed_to_count = watch::counting | watch::waits;

// `update` returns a budget's new figure. The call that exceeds a limit counts as a failure, unless
// it is suppressed.
template <typename Update>
void update_budgets(Measure measure, std::string_view api, Update update) {
  const auto index = static_cast<size_t>(measure);
  auto& budgets = per_process<OpenBudgets>();
  std::unique_lock lock(budgets.mutex);
  std::optional<Budget> exceeded;
  for (Budget* budget : OpenBudgets::all()) {
    budget->used[index] = update(*budget, budget->used[index]);
    if (budget->needs_finding(index)) exceeded = *budget;
  }
  lock.unlock();
  if (!exceeded) return;
  const Verdict verdict =
      check({.kind = Kind::budget,
             .api = api,
             .limit = exceeded->limits[index].value_or(0),
             .measure = measure,
             .remark = exceeded->opener == Budget::Opener::setting ? "" : " in this program"});
  lock.lock();
  for (Budget* budget : OpenBudgets::all()) {
    budget->is_reported[index] |= verdict != Verdict::allow && budget->exceeds(index);
  }
}

}  // namespace

Budget* open_budget(Budget::Opener opener, const BudgetLimits& limits) {
  const NoFork no_fork;
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  watch::set(watch::budgets | needed_to_count, true);
  for (Budget* parents : OpenBudgets::all()) {
    if (opener == Budget::Opener::setting && parents->opener == opener) {
      return &(*parents = {opener, limits});
    }
  }
  return OpenBudgets::all().emplace_back(new Budget{opener, limits});
}

void set_limit(Budget& budget, Measure measure, uint64_t limit) {
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  budget.limits[static_cast<size_t>(measure)] = limit;
}

void add_cached_memory(Budget& budget, uint64_t bytes, bool is_from_all_caches) {
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  budget.add_cached(bytes, is_from_all_caches);
}

Budget snapshot_of(const Budget& budget) {
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  return budget;
}

unsigned close_budget(Budget* budget) {
  const NoFork no_fork;
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  std::erase(OpenBudgets::all(), budget);
  watch::set(watch::budgets, !OpenBudgets::all().empty());
  unsigned exceeded = 0;
  for (size_t measure = 0; measure < measure_count; ++measure) {
    if (budget->exceeds(measure)) exceeded |= 1U << measure;
  }
  delete budget;
  return exceeded;
}

uint64_t spent(Measure measure) {
  watch::set(needed_to_count, true);
  return measure == Measure::memory ? held_on_all_devices() : total(static_cast<Counter>(measure));
}

void spend_from_budgets(Measure measure, std::string_view api, uint64_t amount) {
  note_spending(measure, amount);
  update_budgets(measure, api, [amount](const Budget&, uint64_t used) { return used + amount; });
}

void spend_held_memory(std::string_view api) {
  const uint64_t held = held_on_all_devices();
  update_budgets(Measure::memory, api, [held](const Budget& budget, uint64_t used) {
    return budget.opener == Budget::Opener::setting ? std::max(used, held) : used;
  });
}

void change_memory_in_use(std::string_view api, int64_t bytes) {
  if (bytes == 0) return;
  const Undisturbed undisturbed;
  const bool is_for_cache = watch::any(watch::recording) && Caller().facts.is_for_cache;
  const auto add = [=](Budget& budget, uint64_t used) {
    budget.in_use.add(bytes);
    if (!is_for_cache) budget.outside_caches.add(bytes);
    return budget.opener == Budget::Opener::program ? budget.in_use.peak : used;
  };
  if (bytes > 0) return update_budgets(Measure::memory, api, add);
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  for (Budget* budget : OpenBudgets::all()) add(*budget, 0);
}

}  // namespace guard
