// Counting what a process does, and failing it when it passes a budget.
#pragma once

#include "policies/allowance.hpp"
#include "shim/process/counters.hpp"
#include "shim/process/watch.hpp"

namespace guard {

// Counts all threads from its opening. Its memory is the most that was held above what was then.
struct Budget;
Budget* open_budget();
void open_process_budget(const Allowance& allowance);
void limit(Budget& budget, Measure measure, uint64_t most);
uint64_t used(const Budget& budget, Measure measure);

// Deletes it, and returns whether it was kept.
bool close_budget(Budget* budget);

// The process's total, which starts at the first call unless a setting needed it before.
uint64_t spent(Measure measure);

void spend_from_budgets(Measure measure, std::string_view api, uint64_t amount);
void spend_memory(std::string_view api);

inline void spend(Measure measure, std::string_view api, uint64_t amount = 1) {
  if (watch::any(watch::counting)) count(static_cast<Counter>(measure), amount);
  if (watch::any(watch::budgets)) spend_from_budgets(measure, api, amount);
}

}  // namespace guard
