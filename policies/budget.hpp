// What a budget measures, and how much of each it allows.
#pragma once

#include <algorithm>
#include <array>

#include "policies/operation.hpp"
#include "policies/values.hpp"

namespace guard {

inline constexpr size_t measure_count = 5;

// By Measure. Empty means no limit.
using BudgetLimits = std::array<std::optional<uint64_t>, measure_count>;

// The bytes in use above those at a block's start, which is negative once it has freed older ones.
struct BytesInUse {
  int64_t now = 0;
  uint64_t peak = 0;

  void add(int64_t bytes) {
    now += bytes;
    if (now > 0) peak = std::max(peak, static_cast<uint64_t>(now));
  }
};

// The one judge of GUARD_BUDGET, of guard.h's budgets and of Python's.
struct Budget {
  // Python raises an exception at the end of its block, so its budgets give no finding.
  enum class Opener : uint8_t { setting, program, python };
  Opener opener;
  BudgetLimits limits = {};
  std::array<uint64_t, measure_count> used = {};
  std::array<bool, measure_count> is_reported = {};

  // GUARD_BUDGET's memory is what the process holds. A block's is what the block uses, because
  // whether a pool or a cache has to grow depends on what ran before.
  BytesInUse in_use = {};
  BytesInUse outside_caches = {};  // leaves out what a framework takes to fill its cache

  // A Python budget learns from the frameworks what their caches served.
  void add_cached(uint64_t bytes, bool is_from_all_caches) {
    used[static_cast<size_t>(Measure::memory)] =
        bytes + (is_from_all_caches ? outside_caches : in_use).peak;
  }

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
