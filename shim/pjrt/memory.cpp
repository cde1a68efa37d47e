#include "shim/pjrt/memory.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "shim/host/per_process.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/pjrt/plugin.hpp"
#include "shim/report/strict.hpp"

namespace guard::pjrt {
namespace {

// Holds what we have removed from a device's statistics by clearing them.
struct Cleared {
  int64_t peak = 0;
  int64_t allocations = 0;
  int64_t largest = 0;
};

struct Devices {
  std::mutex mutex;
  std::map<Device, Cleared> cleared;
};

GUARD_THREAD_LOCAL bool takes_peaks = false;

bool clear(Device device) {
  if (!has(*real_table.load(), Slot::clear_memory_statistics)) return false;
  On<Device> arguments{{sizeof arguments}, device};
  const Error error = call(Slot::clear_memory_statistics, &arguments);
  destroy(Slot::destroy_error, error);
  return error == nullptr;
}

}  // namespace

void take_peaks(bool on) { takes_peaks = on; }

Error read_memory_statistics(MemoryStatistics* arguments) {
  auto& devices = per_process<Devices>();
  std::unique_lock lock(devices.mutex);
  if (const Error error = call(Slot::memory_statistics, arguments)) return error;
  Cleared& cleared = devices.cleared[arguments->device];
  const Cleared whole{std::max(cleared.peak, arguments->peak_bytes_in_use.value),
                      cleared.allocations + arguments->allocations.value,
                      std::max(cleared.largest, arguments->largest_allocation.value)};
  if (!takes_peaks) {
    arguments->peak_bytes_in_use.value = whole.peak;
    arguments->allocations.value = whole.allocations;
    arguments->largest_allocation.value = whole.largest;
  } else if (clear(arguments->device)) {
    cleared = whole;
  } else if (arguments->peak_bytes_in_use.is_set) {
    // The peak is known to belong to the budget's block only if it exceeds the earlier peak.
    if (whole.peak == cleared.peak) arguments->peak_bytes_in_use.value = arguments->bytes_in_use;
    cleared.peak = whole.peak;
    lock.unlock();
    cannot_enforce(
        "this JAX cannot reset its peak, so a memory budget misses what a block frees before its "
        "end, unless that sets a new peak");
  }
  return nullptr;
}

Error clear_memory_statistics(On<Device>* arguments) {
  auto& devices = per_process<Devices>();
  const std::lock_guard lock(devices.mutex);
  const Error error = call(Slot::clear_memory_statistics, arguments);
  if (error == nullptr) devices.cleared.erase(arguments->subject);
  return error;
}

}  // namespace guard::pjrt
