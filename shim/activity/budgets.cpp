#include "shim/activity/budgets.hpp"

#include <mutex>
#include <vector>

#include "policies/sizes.hpp"
#include "shim/activity/recording.hpp"
#include "shim/check/check.hpp"
#include "shim/host/per_process.hpp"
#include "shim/process/accounts.hpp"

namespace guard {

struct Budget {
  uint64_t held_at_first = 0;
  bool is_the_processes = false;
  Allowance allowance = {};
  std::array<uint64_t, measure_count> used = {};
  std::array<bool, measure_count> has_failed = {};
};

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

bool is_passed(const Budget& budget, size_t measure) {
  return budget.used[measure] > budget.allowance[measure].value_or(UINT64_MAX);
}

// `update` gives a budget's new figure. The call that passes a limit fails, unless it is
// suppressed.
template <typename Update>
void update_budgets(Measure measure, std::string_view api, Update update) {
  const auto index = static_cast<size_t>(measure);
  auto& budgets = per_process<OpenBudgets>();
  std::unique_lock lock(budgets.mutex);
  std::optional<Budget> passed;
  for (Budget* budget : budgets.all) {
    budget->used[index] = update(*budget, budget->used[index]);
    if (is_passed(*budget, index) && !budget->has_failed[index]) passed = *budget;
  }
  lock.unlock();
  if (!passed) return;
  const Verdict verdict = check({.kind = Kind::budget,
                                 .api = api,
                                 .limit = passed->allowance[index].value_or(0),
                                 .measure = measure,
                                 .remark = passed->is_the_processes ? "" : " in this program"});
  lock.lock();
  for (Budget* budget : budgets.all) {
    budget->has_failed[index] |= verdict != Verdict::allow && is_passed(*budget, index);
  }
}

}  // namespace

Budget* open_budget() {
  auto& budgets = per_process<OpenBudgets>();
  const std::lock_guard lock(budgets.mutex);
  watch::set(watch::budgets | needed_to_count, true);
  return budgets.all.emplace_back(new Budget{.held_at_first = held_on_all_devices()});
}

void open_process_budget(const Allowance& allowance) {
  Budget* budget = open_budget();
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  budget->is_the_processes = true;
  budget->allowance = allowance;
}

void limit(Budget& budget, Measure measure, uint64_t most) {
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  budget.allowance[static_cast<size_t>(measure)] = most;
}

uint64_t used(const Budget& budget, Measure measure) {
  const std::lock_guard lock(per_process<OpenBudgets>().mutex);
  return budget.used[static_cast<size_t>(measure)];
}

bool close_budget(Budget* budget) {
  auto& budgets = per_process<OpenBudgets>();
  const std::lock_guard lock(budgets.mutex);
  std::erase(budgets.all, budget);
  watch::set(watch::budgets, !budgets.all.empty());
  bool was_kept = true;
  for (size_t measure = 0; measure < measure_count; ++measure) {
    was_kept &= !is_passed(*budget, measure);
  }
  delete budget;
  return was_kept;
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
