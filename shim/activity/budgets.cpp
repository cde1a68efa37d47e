#include "shim/activity/budgets.hpp"

#include <mutex>
#include <vector>

#include "policies/sizes.hpp"
#include "shim/activity/recording.hpp"
#include "shim/check/check.hpp"
#include "shim/host/per_process.hpp"
#include "shim/process/accounts.hpp"

namespace guard {
namespace {

struct OpenBudgets {
  std::mutex mutex;
  std::vector<Budget*> all;
};

constexpr unsigned needed_to_count = watch::counting | watch::waits;

uint64_t held_on_all_devices() {
  uint64_t bytes = 0;
  for (const Account& account : accounts) bytes += account.held();
  return bytes;
}

// `update` gives a budget's new figure. The call that exceeds a limit fails, unless it is
// suppressed.
template <typename Update>
void update_budgets(Measure measure, std::string_view api, Update update) {
  const auto index = static_cast<size_t>(measure);
  auto& budgets = per_process<OpenBudgets>();
  std::unique_lock lock(budgets.mutex);
  std::optional<Budget> exceeded;
  for (Budget* budget : budgets.all) {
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
  for (Budget* budget : budgets.all) {
    budget->is_reported[index] |= verdict != Verdict::allow && budget->exceeds(index);
  }
}

}  // namespace

Budget* open_budget(Budget::Opener opener, const BudgetLimits& limits) {
  auto& budgets = per_process<OpenBudgets>();
  const std::lock_guard lock(budgets.mutex);
  watch::set(watch::budgets | needed_to_count, true);
  return budgets.all.emplace_back(new Budget{opener, held_on_all_devices(), limits});
}

void set_limit(Budget& budget, Measure measure, uint64_t limit) {
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  budget.limits[static_cast<size_t>(measure)] = limit;
}

Budget snapshot_of(const Budget& budget) {
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  return budget;
}

unsigned close_budget(Budget* budget) {
  auto& budgets = per_process<OpenBudgets>();
  const std::lock_guard lock(budgets.mutex);
  std::erase(budgets.all, budget);
  watch::set(watch::budgets, !budgets.all.empty());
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

void spend_memory(std::string_view api) {
  const uint64_t held = held_on_all_devices();
  update_budgets(Measure::memory, api, [held](const Budget& budget, uint64_t used) {
    return std::max(used, saturating_sub(held, budget.held_at_first));
  });
}

}  // namespace guard
