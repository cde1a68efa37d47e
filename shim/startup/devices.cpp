#include <mutex>

#include "shim/check/check.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/per_process.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/text.hpp"
#include "shim/startup/hooks.hpp"
#include "shim/startup/init.hpp"

namespace guard {
namespace {

// The first call decides.
const AllowedDevices& allowed_among(int visible) {
  struct Chosen {
    std::mutex mutex;
    std::optional<AllowedDevices> allowed;
  };
  auto& [mutex, allowed] = per_process<Chosen>();
  const std::lock_guard lock(mutex);
  if (allowed) return *allowed;
  const AllowedDevices& found =
      allowed.emplace(allowed_devices(settings().devices, visible, find_variable));
  if (const std::optional<ParseError>& parse_error = found.parse_error) {
    reject_settings({"GUARD_DEVICES=" + settings().given.find("GUARD_DEVICES")->second +
                     " cannot be used: " + parse_error->cause + "; " + parse_error->fix});
  } else if (!found.warning.empty()) {
    warn(found.warning);
  }
  return found;
}

bool hides_devices() { return settings().enforcing() && settings().cpu_only; }

// NVML is asked first, as it has its own errors for a call that comes before nvmlInit.
NvmlResult find_nvml_device(Call& call, NvmlDevice* device, NvmlResult if_absent) {
  const auto result = static_cast<NvmlResult>(call());
  if (result != nvml_success || !hides_devices()) return result;
  *device = nullptr;
  return if_absent;
}

}  // namespace

bool is_allowed(int device, int visible) {
  return settings().devices.is_all() || allowed_among(visible).allows(device);
}

bool admit_device(std::string_view api, int device) {
  if (settings().devices.is_all()) return true;
  const int visible = driver::device_count().value_or(0);
  // The driver has its own error for no such device.
  if (device < 0 || device >= visible || is_allowed(device, visible)) return true;
  const std::string& source = allowed_among(visible).source;
  const std::string remark = source.empty() ? "" : ", and " + source;
  return check({.kind = Kind::device, .api = api, .device = device, .remark = remark}) !=
         Verdict::refused;
}

NvmlResult hooks::nvml_count_devices(Call& call, unsigned* count) {
  const auto result = static_cast<NvmlResult>(call());
  if (result == nvml_success && hides_devices()) *count = 0;
  return result;
}

NvmlResult hooks::nvml_device_by_index(Call& call, unsigned /*index*/, NvmlDevice* device) {
  return find_nvml_device(call, device, nvml_invalid_argument);
}

NvmlResult hooks::nvml_device_by_name(Call& call, const void* /*name*/, NvmlDevice* device) {
  return find_nvml_device(call, device, nvml_not_found);
}

}  // namespace guard
