#include "shim/activity/waiting.hpp"

#include "shim/check/whereabouts.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/reserve.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/watch.hpp"
#include "shim/report/reporter.hpp"

namespace guard {

WaitInProgress::WaitInProgress(std::string_view api) {
  if (!watch::any(watch::logging) || is_short_of_memory()) return;
  const Undisturbed undisturbed;
  slot_ =
      per_process<Reporter>().ongoing_waits().begin({place_of_call(), api.data(), monotonic_ns()});
}

}  // namespace guard
