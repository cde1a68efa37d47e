#include "shim/hooks/driver/init.hpp"

#include "shim/checks/check.hpp"
#include "shim/checks/deferral.hpp"
#include "shim/state/configuration.hpp"
#include "shim/state/watch.hpp"

namespace guard::hooks {

CUresult initialise(Call& call) {
  if (check({.kind = Kind::init, .api = call.name()}) == Verdict::refused) {
    return CUDA_ERROR_NOT_PERMITTED;
  }
  return settings().enforcing() && settings().cpu_only ? CUDA_ERROR_NO_DEVICE : call();
}

CUresult open_private_table(Call& call) {
  if (watch::any(watch::deferring)) end_deferral_for(call.caller(), call.name());
  return call();
}

CUresult pass_on(Call& call) { return call(); }

}  // namespace guard::hooks
