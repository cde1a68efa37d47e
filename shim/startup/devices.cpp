#include "shim/startup/devices.hpp"

#include <algorithm>
#include <mutex>

#include "shim/check/check.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/per_process.hpp"
#include "shim/lifecycle/first_call.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/text.hpp"

namespace guard {
namespace {

const AllowedDevices& settled(int visible) {
  struct Settled {
    std::mutex mutex;
    std::optional<AllowedDevices> allowed;
  };
  auto& [mutex, allowed] = per_process<Settled>();
  const std::lock_guard lock(mutex);
  if (allowed) return *allowed;
  const AllowedDevices& found =
      allowed.emplace(allowed_devices(settings().devices, visible, find_variable));
  if (const Outcome& mistake = found.mistake) {
    complain_of({"GUARD_DEVICES=" + settings().given.find("GUARD_DEVICES")->second +
                 " cannot be used: " + mistake->cause + "; " + mistake->fix});
  } else if (!found.warning.empty()) {
    warn(found.warning);
  }
  return found;
}

}  // namespace

bool is_allowed(int device, int visible) {
  if (settings().devices.is_all()) return true;
  const AllowedDevices& allowed = settled(visible);
  return allowed.mistake || std::count(allowed.devices.begin(), allowed.devices.end(), device) > 0;
}

bool admit_device(std::string_view api, int device) {
  if (settings().devices.is_all()) return true;
  const int visible = driver::device_count().value_or(0);
  // The driver has its own error for no such device.
  if (device < 0 || device >= visible || is_allowed(device, visible)) return true;
  const std::string& source = settled(visible).source;
  const std::string remark = source.empty() ? "" : ", and " + source;
  return check({.kind = Kind::device, .api = api, .device = device, .remark = remark}) !=
         Verdict::refused;
}

}  // namespace guard
