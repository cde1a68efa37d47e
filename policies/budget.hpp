// What a budget measures, and how much of each it allows.
#pragma once

#include <array>

#include "policies/operation.hpp"
#include "policies/values.hpp"

namespace guard {

inline constexpr size_t measure_count = 5;

// By Measure. Empty means no limit.
using BudgetLimits = std::array<std::optional<uint64_t>, measure_count>;

// The one judge of GUARD_BUDGET, of guard.h's budgets and of Python's.
struct Budget {
  // Python raises an exception at the end of its block, so its budgets give no finding.
  enum class Opener : uint8_t { setting, program, python };
  Opener opener;
  uint64_t held_at_first = 0;  // memory counts only above this
  BudgetLimits limits = {};
  std::array<uint64_t, measure_count> used = {};
  std::array<bool, measure_count> is_reported = {};

  [[nodiscard]] bool exceeds(size_t measure) const {
    return used[measure] > limits[measure].value_or(UINT64_MAX);
  }
  [[nodiscard]] bool needs_finding(size_t measure) const {
    return exceeds(measure) && !is_reported[measure] && opener != Opener::python;
  }
};

std::optional<ParseError> read_budget(std::string_view text, std::optional<BudgetLimits>& budget);

// A size, but never a share or a number that may have lost its unit.
std::optional<ParseError> read_memory_budget(std::string_view text, uint64_t& bytes);

}  // namespace guard
