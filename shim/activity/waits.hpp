// Calls that make the host wait for the device, and what each one costs the run.
#pragma once

#include "policies/judge.hpp"
#include "policies/savings.hpp"
#include "shim/check/call.hpp"

namespace guard {

struct Caller;

// From now on, every thread's waits are timed.
inline void watch_waits() { watch::set(watch::waits, true); }

// After a call that made the host wait has succeeded. Returns the call's result.
CUresult check_wait(const Call& call, Wait wait, int64_t began_ns);

// For a framework whose waits are judged above the driver. This sees each wait at the driver first,
// and returns true if it is that framework's.
using WaitFilter = bool (*)(Operation wait, int64_t began_ns, CUstream stream);
inline std::atomic<WaitFilter> wait_filter{nullptr};

// Judges such a wait, and estimates its saving. `drained` is empty if the device still has work.
Verdict report_wait(Caller& caller, const Operation& wait, int64_t began_ns,
                    std::optional<StreamSet> drained);

// Counts it, once for each call of the program's.
void spend_wait(std::string_view api);

// Before a transfer, so that a wait which follows gets advice that fits.
void note_transfer(Direction direction);

// Before a launch.
void end_idle_time(CUstream stream);

}  // namespace guard

namespace guard::hooks {

CUresult wait(Call& call);
CUresult record_event(Call& call);

}  // namespace guard::hooks
