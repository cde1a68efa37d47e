// What a budget measures, and how much of each it allows.
#pragma once

#include <array>

#include "policies/operation.hpp"
#include "policies/values.hpp"

namespace guard {

inline constexpr size_t measure_count = 5;

// By Measure. Empty means no limit.
using Allowance = std::array<std::optional<uint64_t>, measure_count>;

Outcome read_budget(std::string_view text, std::optional<Allowance>& budget);

// A size, but never a share or a number that may have lost its unit.
Outcome read_memory_budget(std::string_view text, uint64_t& bytes);

}  // namespace guard
