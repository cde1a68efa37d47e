#include "shim/check/call.hpp"

#include <algorithm>
#include <optional>

#include "shim/activity/budgets.hpp"
#include "shim/check/check.hpp"
#include "shim/host/clock.hpp"
#include "shim/process/watch.hpp"
#include "shim/startup/deferral.hpp"

namespace guard {

CUresult Call::make_with_care() {
  if (watch::any(watch::deferring)) {
    const CUresult result = provide_contexts(name(), context_parameters(function_), arguments_);
    if (result != CUDA_SUCCESS) return result;
  }
  const int64_t began_ns = wait_ != Wait::none ? monotonic_ns() : 0;
  // Another interposer reaches the driver through us again, and must not be judged twice.
  std::optional<watch::Pause> pause;
  if (route_ == Route::foreign) pause.emplace();
  const CUresult result = make();
  pause.reset();

  if (wait_ != Wait::none && result == CUDA_SUCCESS) {
    check({.kind = Kind::sync,
           .api = name(),
           .wait_ns = static_cast<uint64_t>(monotonic_ns() - began_ns),
           .is_hidden = wait_ == Wait::hidden});
    spend(Measure::syncs, name());
  }
  return result;
}

CUstream Call::stream() const {
  return stream_ == nullptr && name().ends_with("_ptsz") ? CU_STREAM_PER_THREAD : stream_;
}

void Call::substitute(const void* original, const void* changed) {
  std::replace(arguments_.begin(), arguments_.end(), to_word(original), to_word(changed));
}

}  // namespace guard
