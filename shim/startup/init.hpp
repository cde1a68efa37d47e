// Tracks the driver's initialisation and the devices that it shows, and detects two later mistakes:
// using CUDA after a fork, and changing CUDA_VISIBLE_DEVICES too late.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace guard {

// Sets this folder's watch bits from the settings, when the library loads.
void watch_startup();

// Call this after a real cuInit has succeeded.
void note_driver_initialised();
bool driver_is_initialised();

// Whether this process was forked from one in which the driver had really started.
bool was_started_before_fork();

// Lets PyTorch use CUDA in a child that is forked while cuInit is deferred.
void let_pytorch_fork();

// CUDA_VISIBLE_DEVICES as the driver read it.
std::optional<std::string> visibility_at_start();

// A forked child calls the first once, and the second before each call under `watch::forked`.
void note_fork();
void check_use_after_fork(std::string_view api);

// Reports a CUDA_VISIBLE_DEVICES that is not what the driver read.
void check_visibility(std::string_view api);

// The device count according to NVML, which works without initialising the driver.
struct DeviceCount {
  int devices = 0;
  int cuda_version = 0;
  std::string_view why_driver_is_needed = {};
};
DeviceCount count_without_driver();

// Returns the UUIDs of all the machine's cards in NVML's order, or none if NVML cannot tell.
std::vector<std::string> machines_uuids();

// Records the job's devices for GUARD_DEVICES=inherited. Call this when the library loads.
void remember_inherited_devices();

// Whether GUARD_DEVICES is known to allow a context on this one of the `visible` devices.
bool is_allowed(int device, int visible);

// Checks GUARD_DEVICES and CUDA_VISIBLE_DEVICES for a call that would create a context. Returns
// false if it is refused.
bool admit_device(std::string_view api, int device);

// The driver has really created or retained a context on this device.
void note_context(int device);

}  // namespace guard
