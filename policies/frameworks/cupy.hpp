#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework cupy{
    .name = "CuPy",
    .copies = Copies::unclassified,
    .packages = "cupy/* cupyx/* cupy_backends/*",
};

}  // namespace guard::frameworks
