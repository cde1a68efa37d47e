// What a process may hold on each device, and what it holds, alone or with its group.
#pragma once

#include <optional>
#include <string>

#include "shim/host/per_process.hpp"
#include "shim/memory/group.hpp"
#include "shim/process/accounts.hpp"

namespace guard {

struct Limits {
  // In bytes, and `unlimited` where there is none.
  uint64_t memory;
  uint64_t preallocation;

  Group* group = nullptr;  // with which `memory` is shared
  size_t column = 0;
};

const Limits& work_out_limits(int device, std::atomic<Limits*>& slot);

inline const Limits& limits_on(int device) {
  auto& slot = per_process<std::array<std::atomic<Limits*>, most_devices>>()[device];
  const Limits* known = slot.load(std::memory_order_acquire);
  return known != nullptr ? *known : work_out_limits(device, slot);
}

// Joins GUARD_MEMORY_GROUP if it is set, once. Returns why it cannot.
std::optional<std::string> join_group();

// False, and nothing is charged, if that would pass `limit`.
inline bool try_charge(int device, uint64_t bytes, uint64_t limit) {
  const Limits& limits = limits_on(device);
  if (!accounts[device].try_charge(bytes, limit)) return false;
  if (limits.group == nullptr || limits.group->try_charge(limits.column, bytes, limit)) return true;
  accounts[device].refund(bytes);
  return false;
}

inline void refund(int device, uint64_t bytes) {
  const Limits& limits = limits_on(device);
  accounts[device].refund(bytes);
  if (limits.group != nullptr) limits.group->refund(limits.column, bytes);
}

uint64_t held_on(int device);

// The same for a card that the driver may not have numbered.
uint64_t held_on_card(const std::string& uuid);

}  // namespace guard
