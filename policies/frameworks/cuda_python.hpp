#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

// NVIDIA's bindings are CUDA itself: a program that uses them calls the driver directly.
inline constexpr Framework cuda_python{
    .name = "CUDA Python",
    .packages = {"cuda/bindings/*", "cuda/core/*", "cuda/pathfinder/*", "cuda/cuda.*",
                 "cuda/cudart.*"},
};

}  // namespace guard::frameworks
