#include "shim/pjrt/memory.hpp"

#include <algorithm>
#include <map>

#include "shim/host/locked.hpp"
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
using ClearedByDevice = Locked<std::map<Device, Cleared>>;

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
  ClearedByDevice devices;
  if (const Error error = call(Slot::memory_statistics, arguments)) return error;
  Cleared& cleared = (*devices)[arguments->device];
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
    devices.unlock();
    cannot_enforce(
        "this JAX cannot reset its peak, so a memory budget misses what a block frees before its "
        "end, unless that sets a new peak");
  }
  return nullptr;
}

Error clear_memory_statistics(On<Device>* arguments) {
  const ClearedByDevice devices;
  const Error error = call(Slot::clear_memory_statistics, arguments);
  if (error == nullptr) devices->erase(arguments->subject);
  return error;
}

}  // namespace guard::pjrt
