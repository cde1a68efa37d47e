// Calls that make the host wait for the device, and what each one costs the run.
#pragma once

#include "policies/judge.hpp"
#include "policies/savings.hpp"
#include "shim/check/call.hpp"
#include "shim/report/ongoing_waits.hpp"

namespace guard {

struct Caller;

// A hook holds this around a call that waits, so that the log can name the call if it hangs.
class WaitInProgress {
 public:
  // `api` must be a string literal. Pass `caller` if the stack has already been captured.
  explicit WaitInProgress(std::string_view api, Caller* caller = nullptr);
  ~WaitInProgress() { OngoingWaits::end(slot_); }
  WaitInProgress(const WaitInProgress&) = delete;
  WaitInProgress& operator=(const WaitInProgress&) = delete;

 private:
  OngoingWaits::Slot* slot_ = nullptr;
};

// From now on, every thread's waits are timed.
inline void watch_waits() { watch::set(watch::waits, true); }

// Judges a successful call that made the host wait, and returns the result for the program.
CUresult check_wait(const Call& call, Wait wait, int64_t began_ns);

// A framework whose waits are judged above the driver sets this filter. It sees each wait at the
// driver first, and returns true if the wait is that framework's.
using WaitFilter = bool (*)(Operation wait, int64_t began_ns, CUstream stream);
inline std::atomic<WaitFilter> wait_filter{nullptr};

// Judges such a wait, and estimates its saving. `drained` is empty if the device still has work.
Verdict report_wait(Caller& caller, const Operation& wait, int64_t began_ns,
                    std::optional<StreamSet> drained);

// Counts a wait. Call this once for each of the program's calls, however often that call waits.
void spend_wait(std::string_view api);

// Call this before a transfer, so that the wait which follows gets advice for that direction.
void note_transfer(Direction direction);

// Call this before a launch, which ends the time for which a wait has left the stream idle.
void end_idle_time(CUstream stream);

}  // namespace guard

namespace guard::hooks {

CUresult wait(Call& call);
CUresult record_event(Call& call);

}  // namespace guard::hooks
