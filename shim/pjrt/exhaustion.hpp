// XLA's pool runs out without asking the driver, so only its error tells.
#pragma once

#include <string_view>

#include "shim/pjrt/api.hpp"

namespace guard::pjrt {

// Reports the error of that call, if the text says that a device's pool is full. `device` serves
// for the oldest XLA, whose text names none.
void check_for_exhaustion(std::string_view api, int device, std::string_view error_text);
void check_for_exhaustion(std::string_view api, int device, Error error);

}  // namespace guard::pjrt
