#include "shim/hooks/driver/work.hpp"

#include "shim/checks/memory/pools.hpp"
#include "shim/state/counters.hpp"
#include "shim/state/watch.hpp"

namespace guard::hooks {

CUresult launch(Call& call) {
  if (watch::any(watch::counting)) count(Counter::launches);
  return call();
}

CUresult wait(Call& call) {
  if (watch::any(watch::counting)) count(Counter::syncs);
  const CUresult result = call();
  if (watch::any(watch::shared_pools)) refresh_pools();
  return result;
}

}  // namespace guard::hooks
