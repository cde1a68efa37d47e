#include "shim/startup/runtime.hpp"

#include <dlfcn.h>

#include "shim/check/check.hpp"
#include "shim/lifecycle/first_call.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/devices.hpp"
#include "shim/startup/driver_start.hpp"
#include "shim/startup/inventory.hpp"
#include "shim/startup/placeholders.hpp"

namespace guard::hooks {
namespace {

constexpr std::string_view experimental = " (experimental at the runtime's own functions)";

// The runtime would load it now, and the call that pays for the start needs it.
bool load_driver() {
  if (real::bind(Library::driver)) return true;
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) == nullptr) dlerror();
  return real::bind(Library::driver);
}

// 0 if the runtime has to start the driver, or has an error of its own to give.
int count_without_start(const Runtime& runtime, std::string_view api) {
  if (!defers_start() || has_started() || runtime_is_in_use() || settings().cpu_only) return 0;
  note_call();
  if (!load_driver()) return 0;
  const int devices = forecast_devices().devices;
  if (devices == 0 || runtime.major_version > inventory().cuda_version / 1000) return 0;
  if (check({.kind = Kind::init, .api = api, .remark = experimental}) != Verdict::deferred)
    return 0;
  watch::set(watch::start_owed, true);
  return devices;
}

// The runtime may not ask the driver again about a context that it has seen current.
bool can_wait(int device) {
  if (!is_tracked(device) || deferred_context(device).issued || gaps::current()) return false;
  return !has_started() ||
         (driver::current_context() == nullptr && driver::primary_context_active(device) == false);
}

}  // namespace

bool answer_device_count(const Runtime& runtime, int* count) {
  const int devices = count != nullptr ? count_without_start(runtime, "cudaGetDeviceCount") : 0;
  if (devices > 0) *count = devices;
  return devices > 0;
}

bool answer_get_device(const Runtime& runtime, int* device) {
  const auto owed = owed_device();
  if (device == nullptr || (!owed && count_without_start(runtime, "cudaGetDevice") == 0)) {
    return false;
  }
  *device = owed.value_or(0);
  return true;
}

bool answer_set_device(const Runtime& runtime, int device) {
  constexpr std::string_view api = "cudaSetDevice";
  if (!watch::any(watch::deferring)) return false;
  if (owed_device() == device) return true;
  if (has_started() && driver::current_context() != nullptr) return false;
  int visible = count_without_start(runtime, api);
  if (visible == 0 && (runtime.count_devices == nullptr || runtime.count_devices(&visible) != 0)) {
    return false;
  }
  // The runtime will reject it, and the earlier choice stands.
  if (device < 0 || device >= visible) return false;

  note_call();
  const Operation creation{
      .kind = Kind::context, .api = api, .device = device, .remark = experimental};
  const bool waits =
      can_wait(device) && is_allowed(device, visible) && check(creation) == Verdict::deferred;
  owe_device(waits ? std::optional(device) : std::nullopt);
  return waits;
}

}  // namespace guard::hooks
