// What a process may hold on each device, and what it holds, alone or with its group.
#pragma once

#include <optional>
#include <string>

namespace guard {

// In bytes, and `unlimited` where there is none.
struct Limits {
  uint64_t memory;
  uint64_t preallocation;
};
const Limits& limits_on(int device);

// Joins GUARD_MEMORY_GROUP if it is set, once. Returns why it cannot.
std::optional<std::string> join_group();

// False, and nothing is charged, if that would pass `limit`.
bool try_charge(int device, uint64_t bytes, uint64_t limit);
void refund(int device, uint64_t bytes);

uint64_t held_on(int device);

// The same for a card that the driver may not have numbered.
uint64_t held_on_card(const std::string& uuid);

}  // namespace guard
