#include "shim/checks/call.hpp"

#include <algorithm>
#include <optional>

#include "shim/checks/deferral.hpp"
#include "shim/state/watch.hpp"

namespace guard {

int Call::forward() {
  // Another interposer reaches the driver through us again, and must not be judged twice.
  std::optional<watch::Pause> pause;
  if (route_ == Route::foreign) pause.emplace();
  errno = errno_;
  const int result = invoke_(target_, arguments_);
  errno_ = errno;
  return result;
}

CUresult Call::operator()() {
  if (watch::any(watch::deferring)) {
    const CUresult result = provide_contexts(name(), context_parameters(function_), arguments_);
    if (result != CUDA_SUCCESS) return result;
  }
  return static_cast<CUresult>(forward());
}

CUstream Call::stream() const {
  return stream_ == nullptr && name().ends_with("_ptsz") ? CU_STREAM_PER_THREAD : stream_;
}

void Call::substitute(const void* original, const void* changed) {
  std::replace(arguments_.begin(), arguments_.end(), to_word(original), to_word(changed));
}

}  // namespace guard
