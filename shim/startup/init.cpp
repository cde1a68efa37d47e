#include "shim/startup/init.hpp"

#include "policies/words.hpp"
#include "shim/check/check.hpp"
#include "shim/host/modules.hpp"
#include "shim/process/configuration.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/driver_start.hpp"

namespace guard::hooks {
namespace {

// A static runtime has no name, but it opens a private table before it calls cuInit.
void note_if_runtime(const Call& call) {
  const auto module = module_at(call.caller());
  if (module && listed("libcudart*", base_name(module->path()))) {
    end_deferral_for(call.caller(), call.name());
  }
}

Forecast forecast_for(unsigned flags) {
  if (!defers_start()) return {};
  if (settings().cpu_only) return {.doubt = "GUARD_CPU_ONLY answers instead"};
  if (runtime_is_in_use()) return {.doubt = "the CUDA runtime cannot be given a pretended start"};
  return flags != 0 ? Forecast{.doubt = "only the driver knows its flags"} : forecast_devices();
}

}  // namespace

CUresult initialise(Call& call, unsigned flags) {
  check_visibility(call.name());
  if (defers_start() || watch::any(watch::deferring)) note_if_runtime(call);
  if (defers_start() && has_started()) return call();

  const Forecast forecast = forecast_for(flags);
  const Verdict verdict =
      check({.kind = Kind::init, .api = call.name(), .needed_because = forecast.doubt});
  if (verdict == Verdict::refused) return CUDA_ERROR_NOT_PERMITTED;
  if (settings().enforcing() && settings().cpu_only) return CUDA_ERROR_NO_DEVICE;
  if (verdict == Verdict::deferred) {
    if (forecast.devices == 0) return CUDA_ERROR_NO_DEVICE;
    watch::set(watch::start_owed, true);
    return CUDA_SUCCESS;
  }
  const CUresult result = call();
  if (result == CUDA_SUCCESS) note_start();
  return result;
}

CUresult count_devices(Call& call, int* count) {
  check_visibility(call.name());
  if (!watch::any(watch::start_owed)) return call();
  const Forecast forecast =
      count != nullptr ? forecast_devices() : Forecast{.doubt = "its argument is null"};
  if (count != nullptr && forecast.doubt.empty()) {
    *count = forecast.devices;
    return CUDA_SUCCESS;
  }
  const CUresult result = pay_start(call.name(), forecast.doubt);
  return result == CUDA_SUCCESS ? call() : result;
}

CUresult open_private_table(Call& call) {
  if (defers_start() || watch::any(watch::deferring)) end_deferral_for(call.caller(), call.name());
  return call();
}

CUresult pass_on(Call& call) { return call(); }

}  // namespace guard::hooks
