#include "shim/memory/limits.hpp"

#include <unistd.h>

#include <mutex>
#include <utility>

#include "policies/memory.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/real/newer_types.hpp"
#include "shim/report/strict.hpp"

namespace guard {
namespace {

struct Membership {
  std::mutex mutex;
  bool has_tried = false;
  std::optional<std::string> problem;
  Group group;
};

// Returns null if the process is in no group.
Group* joined_group() {
  const bool joined = !settings().memory_group.empty() && !join_group();
  return joined ? &per_process<Membership>().group : nullptr;
}

uint64_t size_for_shares(int device) {
  const auto size = driver::total_memory(device);
  if (!size) {
    cannot_enforce("the driver does not give the size of GPU " + std::to_string(device) +
                   ", so no limit that is a share of it applies; give the limit as a size");
  }
  return size.value_or(unlimited);
}

Limits limits_for(int device) {
  const Undisturbed undisturbed;
  const auto& [limit, cap] =
      std::pair(settings().memory_limit, preallocation_threshold(settings()));
  const bool has_share = (limit && limit->share) || (cap && cap->share);
  const uint64_t total = has_share ? size_for_shares(device) : 0;
  Limits limits{device, limit ? limit->of(total) : unlimited, cap ? cap->of(total) : unlimited};
  if (Group* group = joined_group()) {
    const auto column = group->column_for(driver::uuid_of(device).value_or(std::to_string(device)));
    if (!column) {
      cannot_enforce(
          "GUARD_MEMORY_GROUP covers 16 devices of a process, which gets the whole limit on more");
    }
    limits.group = column ? group : nullptr;
    limits.column = column.value_or(0);
  }
  return limits;
}

}  // namespace

const Limits& compute_limits(int device, std::atomic<Limits*>& slot) {
  auto* fresh = new Limits(limits_for(device));
  Limits* known = nullptr;
  if (slot.compare_exchange_strong(known, fresh)) return *fresh;
  delete fresh;
  return *known;
}

void watch_memory() {
  watch::set(watch::memory_limited, settings().memory_limit || preallocation_threshold(settings()));
}

std::optional<int> limited_device(const CUmemLocation& location, CUmemAllocationType type) {
  const int kind = location.type;
  std::optional<int> device;
  if (kind == CU_MEM_LOCATION_TYPE_DEVICE) {
    device = location.id;
  } else if (kind == newer::locality_domain_location) {
    device = location.id & 0xff;
  } else if (type == CU_MEM_ALLOCATION_TYPE_MANAGED) {
    device = driver::current_device().value_or(0);
  } else if (kind > CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT) {
    cannot_guard("allocations at locations of type " + std::to_string(kind));
  }
  // The driver has its own error for no such device.
  const bool exists =
      device && is_tracked(*device) && (!watch::any(watch::memory) || driver::has_device(*device));
  return exists ? device : std::nullopt;
}

std::optional<std::string> join_group() {
  const Settings& chosen = settings();
  if (chosen.memory_group.empty()) return std::nullopt;
  auto& membership = per_process<Membership>();
  const std::lock_guard lock(membership.mutex);
  if (std::exchange(membership.has_tried, true)) return membership.problem;

  // Audited processes have a group of their own, so that they never cause a refusal.
  const std::string path = "/dev/shm/cudaguard-" + std::to_string(geteuid()) + "-" +
                           chosen.memory_group + (chosen.enforcing() ? "" : "@audit");
  const Amount& limit = *chosen.memory_limit;
  const auto cause = membership.group.join(path, limit.share ? ~*limit.share - 1 : limit.bytes);
  if (cause)
    membership.problem = "GUARD_MEMORY_GROUP=" + chosen.memory_group + " cannot be used: " + *cause;
  return membership.problem;
}

uint64_t held_on(int device) {
  const Limits& limits = limits_on(device);
  return limits.group != nullptr ? limits.group->held(limits.column) : accounts[device].held();
}

uint64_t held_on_uuid(const std::string& uuid) {
  if (Group* group = joined_group()) return group->held(uuid);
  for (int number = 0; number < max_devices; ++number) {
    const uint64_t held = accounts[number].held();
    if (held > 0 && driver::uuid_of(number) == uuid) return held;
  }
  return 0;
}

}  // namespace guard
