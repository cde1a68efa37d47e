// The calling thread's Python frames. Only its own are read, which stand still while it is in a
// hook, so the GIL is not needed.
#pragma once

#include <optional>
#include <vector>

#include "policies/frames.hpp"

namespace guard {

// Tells stacks apart without working out their lines.
uint64_t hash_python_frames();

std::vector<Frame> name_python_frames();

// The version of a loaded interpreter whose frames we cannot read.
std::optional<std::string> unreadable_python();

constexpr uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

}  // namespace guard
