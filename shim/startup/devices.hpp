// GUARD_DEVICES.
#pragma once

#include <string_view>

namespace guard {

// Whether it is one of the `visible` devices that may get a context. The first call settles which.
bool is_allowed(int device, int visible);

// For a call that would create a context there. False if it is refused.
bool admit_device(std::string_view api, int device);

}  // namespace guard
