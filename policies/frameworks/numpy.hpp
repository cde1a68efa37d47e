#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

// NumPy reaches a device array through `__array__`, on behalf of the line that called it.
inline constexpr Framework numpy{.name = "NumPy", .packages = {"numpy/*"}};

}  // namespace guard::frameworks
