#include "model/devices.h"

#include <cstdlib>
#include <optional>

#include "machine/hardware.h"
#include "machine/settings.h"
#include "model/call.h"
#include "model/handles.h"

namespace cudasim {
namespace {

// Set once cuInit has succeeded. One that fails can be tried again.
constinit std::optional<CUresult> start_result;

// The card that an item of CUDA_VISIBLE_DEVICES names: by index, or by a unique start of its UUID.
std::optional<int> card_named(std::string_view item) {
  while (item.starts_with(' ')) item.remove_prefix(1);
  while (item.ends_with(' ')) item.remove_suffix(1);

  uint64_t number = 0;
  const bool numeric = parse_number(item, number);
  std::optional<int> named;
  for (int index = 0; index < settings().devices; ++index) {
    const bool by_uuid = item.starts_with("GPU-") && uuid_text(index).starts_with(item);
    if (numeric ? number != static_cast<uint64_t>(index) : !by_uuid) continue;
    if (named) return std::nullopt;
    named = index;
  }
  return named;
}

CUresult find_devices() {
  if (!settings().valid) return CUDA_ERROR_INVALID_VALUE;
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    for (std::string_view list = visible; !list.empty();) {
      const std::optional<int> index = card_named(take_item(list));
      if (!index) break;
      for (const Device& earlier : devices()) {
        if (earlier.index == *index) return CUDA_ERROR_INVALID_DEVICE;
      }
      devices().push_back({.index = *index});
    }
  } else {
    for (int index = 0; index < settings().devices; ++index) devices().push_back({.index = index});
  }
  return devices().empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

}  // namespace

void start_driver() {
  if (!start_result) {
    devices().clear();
    const CUresult result = find_devices();
    require(result == CUDA_SUCCESS, result);
    start_result = result;
  }
  require(driver_started(), *start_result);
}

bool driver_started() { return start_result == CUDA_SUCCESS; }

void disown_driver() {
  if (driver_started()) start_result = CUDA_ERROR_NOT_INITIALIZED;
}

std::vector<Device>& devices() { return the<std::vector<Device>>(); }

Device& use_device(CUdevice ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(devices()), CUDA_ERROR_INVALID_DEVICE);
  call().line.device = ordinal;
  return devices()[ordinal];
}

void Charge::resize(uint64_t bytes) {
  if (bytes <= bytes_) return shrink(bytes);
  report_held(device_);
  uint64_t& held = devices()[device_].held;
  require(bytes - bytes_ <= settings().memory - held, CUDA_ERROR_OUT_OF_MEMORY);
  held += bytes - bytes_;
  bytes_ = bytes;
}

void Charge::shrink(uint64_t bytes) noexcept {
  if (bytes == bytes_) return;
  report_held(device_);
  devices()[device_].held -= bytes_ - bytes;
  bytes_ = bytes;
}

}  // namespace cudasim
