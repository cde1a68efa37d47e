// The members of the log's `totals` and `end` lines. None of this locks or allocates.
#pragma once

#include "shim/host/fixed_text.hpp"
#include "shim/report/idleness.hpp"
#include "shim/report/ongoing_waits.hpp"
#include "shim/report/sites.hpp"

namespace guard {

// The devices on which this process has launched a kernel or a graph.
inline constinit DeviceSet launched_on;

// Launches, allocations, waits and transfers together.
uint64_t total_calls();

using TotalsText = FixedText<3456>;
TotalsText describe_totals(const OngoingWaits& waits, const Idleness& idleness);

}  // namespace guard
