#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework pytorch_xla{
    .name = "PyTorch/XLA",
    .copies = Copies::fatal_to_fail,
    .packages = {"torch_xla/*"},
    .libraries = {"_XLAC*"},
};

}  // namespace guard::frameworks
