#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework pytorch{
    .name = "PyTorch",
    .copies = Copies::unclassified,
    .packages = "torch/*",
    .libraries = "libtorch* libc10*",
};

}  // namespace guard::frameworks
