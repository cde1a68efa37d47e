// Calls that make the host wait for the device, and what each one costs the run.
#pragma once

#include "policies/operation.hpp"
#include "shim/check/call.hpp"

namespace guard {

// From now on, every thread's waits are timed.
inline void watch_waits() { watch::set(watch::waits, true); }

// After a call that made the host wait has succeeded. Returns the call's result.
CUresult check_wait(const Call& call, Wait wait, int64_t began_ns);

// Before a transfer, so that a wait which follows gets advice that fits.
void note_transfer(Direction direction);

// Before a launch.
void end_idle_time(CUstream stream);

}  // namespace guard

namespace guard::hooks {

CUresult wait(Call& call);
CUresult free_host_memory(Call& call, void* address);
CUresult record_event(Call& call);

}  // namespace guard::hooks
