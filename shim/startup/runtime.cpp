#include "shim/startup/hooks.hpp"

#include <dlfcn.h>

#include "shim/check/check.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/init.hpp"

namespace guard::hooks {
namespace {

constexpr std::string_view experimental = " (experimental at the runtime's own functions)";

// The runtime would load it now, and the deferred cuInit will need it.
bool load_driver() {
  if (real::bind(Library::driver)) return true;
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) == nullptr) dlerror();
  return real::bind(Library::driver);
}

// 0 if the runtime has to initialise the driver, or has an error of its own to give.
int count_if_init_is_deferred(const Runtime& runtime, std::string_view api) {
  if (!defers_init() || driver_is_initialised() || runtime_is_in_use() || settings().cpu_only)
    return 0;
  runtime.run_first_call_once();
  if (!load_driver()) return 0;
  const auto [devices, cuda_version, why] = count_without_driver();
  if (devices == 0 || runtime.major_version > cuda_version / 1000) return 0;
  if (check({.kind = Kind::init, .api = api, .remark = experimental}) != Verdict::deferred)
    return 0;
  defer_init();
  return devices;
}

// The runtime may not ask the driver again about a context that it has seen current.
bool can_wait(int device) {
  if (!is_tracked(device) || deferred_context(device).issued || pending_contexts.current())
    return false;
  return !driver_is_initialised() ||
         (driver::current_context() == nullptr && driver::primary_context_active(device) == false);
}

}  // namespace

bool answer_device_count(const Runtime& runtime, int* count) {
  const int devices =
      count != nullptr ? count_if_init_is_deferred(runtime, "cudaGetDeviceCount") : 0;
  if (devices > 0) *count = devices;
  return devices > 0;
}

bool answer_get_device(const Runtime& runtime, int* device) {
  const auto pending = pending_set_device();
  if (device == nullptr || (!pending && count_if_init_is_deferred(runtime, "cudaGetDevice") == 0)) {
    return false;
  }
  *device = pending.value_or(0);
  return true;
}

bool answer_set_device(const Runtime& runtime, int device) {
  constexpr std::string_view api = "cudaSetDevice";
  if (!watch::any(watch::deferring)) return false;
  if (pending_set_device() == device) return true;
  if (driver_is_initialised() && driver::current_context() != nullptr) return false;
  int visible = count_if_init_is_deferred(runtime, api);
  if (visible == 0 && (runtime.count_devices == nullptr || runtime.count_devices(&visible) != 0)) {
    return false;
  }
  // The runtime will reject it, and the earlier choice stands.
  if (device < 0 || device >= visible) return false;

  runtime.run_first_call_once();
  const Operation creation{
      .kind = Kind::context, .api = api, .device = device, .remark = experimental};
  const bool waits =
      can_wait(device) && is_allowed(device, visible) && check(creation) == Verdict::deferred;
  defer_set_device(waits ? std::optional(device) : std::nullopt);
  return waits;
}

}  // namespace guard::hooks
