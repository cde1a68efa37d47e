// The statistics of XLA's pool, from which a Python budget learns what its block took.
#pragma once

#include "shim/pjrt/api.hpp"

namespace guard::pjrt {

struct OptionalNumber {
  int64_t value;
  bool is_set;
};

// This is the start of PJRT's struct. It has the members that clearing the statistics changes.
struct MemoryStatistics {
  Head head;
  Device device;
  int64_t bytes_in_use;
  OptionalNumber peak_bytes_in_use;
  OptionalNumber allocations;
  OptionalNumber largest_allocation;
};

// While this is on, a reading of the statistics on this thread gives the peak since the last such
// reading. The program's own readings are not affected.
void take_peaks(bool on);

Error read_memory_statistics(MemoryStatistics* arguments);
Error clear_memory_statistics(On<Device>* arguments);

}  // namespace guard::pjrt
