#include "shim/activity/launches.hpp"

#include "policies/sizes.hpp"
#include "policies/storms.hpp"
#include "shim/activity/budgets.hpp"
#include "shim/activity/storms.hpp"
#include "shim/memory/pools.hpp"
#include "shim/real/driver.hpp"

namespace guard::hooks {
namespace {

CUresult launch(Call& call, CUfunction kernel, uint64_t blocks, CUstream stream) {
  // A captured launch is its graph's. Only a budget is worth the question.
  if (watch::any(watch::budgets) && driver::is_capturing(stream)) return call();
  spend(Measure::launches, call.name());
  watch_for_storm({Work::launch, call.name(), blocks <= most_tiny_blocks, 0, kernel, stream});
  return call();
}

}  // namespace

CUresult launch_grid(Call& call, CUfunction kernel, unsigned x, unsigned y, unsigned z) {
  return launch(call, kernel, product(x, y, z), call.stream());
}

CUresult launch_configured(Call& call, const CUlaunchConfig* configuration, CUfunction kernel) {
  if (configuration == nullptr) return call();
  const CUlaunchConfig& given = *configuration;
  return launch(call, kernel, product(given.gridDimX, given.gridDimY, given.gridDimZ),
                given.hStream != nullptr ? given.hStream : call.stream());
}

CUresult launch_plane(Call& call, CUfunction kernel, int x, int y) {
  return launch_grid(call, kernel, x, y, 1);
}

CUresult launch_block(Call& call, CUfunction kernel) { return launch_grid(call, kernel, 1, 1, 1); }

CUresult launch_on_devices(Call& call) { return launch(call, nullptr, UINT64_MAX, nullptr); }

CUresult wait(Call& call) {
  call.will_wait(Wait::asked_for);
  if (!watch::any(watch::waits)) spend(Measure::syncs, call.name());
  const CUresult result = call();
  if (watch::any(watch::pools)) refresh_pools();
  return result;
}

CUresult free_host_memory(Call& call, void* address) {
  if (address != nullptr) call.will_wait(Wait::hidden);
  return call();
}

}  // namespace guard::hooks
