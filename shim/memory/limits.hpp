// What a process may hold on each device, and what it holds, alone or with its group.
#pragma once

#include <optional>
#include <string>

#include "shim/host/per_process.hpp"
#include "shim/memory/group.hpp"
#include "shim/process/accounts.hpp"
#include "shim/real/cuda_api.hpp"

namespace guard {

struct Limits {
  int device;

  // Both are in bytes, or `unlimited`.
  uint64_t memory;
  uint64_t preallocation;

  Group* group = nullptr;  // with which `memory` is shared
  size_t column = 0;

  // Returns false and charges nothing if `bytes` more would exceed `limit`.
  bool try_charge(uint64_t bytes, uint64_t limit) const {
    if (!accounts[device].try_charge(bytes, limit)) return false;
    if (group == nullptr || group->try_charge(column, bytes, limit)) return true;
    accounts[device].refund(bytes);
    return false;
  }
};

const Limits& compute_limits(int device, std::atomic<Limits*>& slot);

inline const Limits& limits_on(int device) {
  auto& slot = per_process<std::array<std::atomic<Limits*>, max_devices>>()[device];
  const Limits* known = slot.load(std::memory_order_acquire);
  return known != nullptr ? *known : compute_limits(device, slot);
}

// Sets this folder's watch bits from the settings, when the library loads.
void watch_memory();

// Returns the device whose limit applies to such memory, which is none for the host's. Managed
// memory that names no device is charged to the current one.
std::optional<int> limited_device(const CUmemLocation& location, CUmemAllocationType type);

// Joins GUARD_MEMORY_GROUP once, if it is set. Returns an error message on failure.
std::optional<std::string> join_group();

inline void refund(int device, uint64_t bytes) {
  const Limits& limits = limits_on(device);
  accounts[device].refund(bytes);
  if (limits.group != nullptr) limits.group->refund(limits.column, bytes);
}

uint64_t held_on(int device);

// Like held_on, for a device that NVML names and that this process may not see.
uint64_t held_on_uuid(const std::string& uuid);

}  // namespace guard
