#include "shim/activity/launches.hpp"

#include "policies/sizes.hpp"
#include "policies/storms.hpp"
#include "shim/activity/budgets.hpp"
#include "shim/activity/storms.hpp"
#include "shim/activity/waits.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"

namespace guard::hooks {
namespace {

CUresult launch(Call& call, CUfunction kernel, uint64_t blocks, CUstream stream) {
  // A captured launch runs with its graph. Asking costs a driver call, so only a budget asks.
  if (watch::any(watch::budgets) && driver::is_capturing(stream)) return call();
  end_idle_time(stream);
  spend(Measure::launches, call.name());
  watch_for_storm({Work::launch, call.name(), blocks <= max_tiny_blocks, 0, kernel, stream});
  return call();
}

}  // namespace

CUresult launch_grid(Call& call, CUfunction kernel, unsigned x, unsigned y, unsigned z) {
  return launch(call, kernel, saturating_multiply(x, y, z), call.stream());
}

CUresult launch_configured(Call& call, const CUlaunchConfig* configuration, CUfunction kernel) {
  if (configuration == nullptr) return call();
  const CUlaunchConfig& given = *configuration;
  return launch(call, kernel, saturating_multiply(given.gridDimX, given.gridDimY, given.gridDimZ),
                given.hStream != nullptr ? given.hStream : call.stream());
}

CUresult launch_plane(Call& call, CUfunction kernel, int x, int y) {
  return launch_grid(call, kernel, x, y, 1);
}

CUresult launch_block(Call& call, CUfunction kernel) { return launch_grid(call, kernel, 1, 1, 1); }

CUresult launch_on_devices(Call& call) { return launch(call, nullptr, UINT64_MAX, nullptr); }

}  // namespace guard::hooks

namespace guard {

void watch_activity() {
  watch::set(watch::logging, !settings().log.empty());
  if (!settings().log.empty() || settings().budget) watch::set(watch::counting, true);
  if (settings().sync != SyncLevel::allow || settings().budget) watch_waits();
  if (settings().storm != WasteLevel::allow) watch::set(watch::storms, true);
}

}  // namespace guard
