// Putting off the driver's start, and what goes wrong once it has started.
#pragma once

#include <optional>
#include <string_view>

#include "shim/real/cuda_api.hpp"

namespace guard {

bool defers_start();

// The number of devices, without the driver; or why only the driver can give it.
struct Forecast {
  int devices = 0;
  std::string_view doubt = {};
};
Forecast forecast_devices();

// Does what was put off, and explains a fork, if `api` is a call that needs the driver.
CUresult make_driver_ready(std::string_view api);

// Starts the driver if its start was put off.
CUresult pay_start(std::string_view api, std::string_view because);

// After a real cuInit has succeeded.
void note_start();
bool has_started();

// In the child.
void note_fork();

// Reports a CUDA_VISIBLE_DEVICES that is not what the driver read.
void check_visibility(std::string_view api);

}  // namespace guard
