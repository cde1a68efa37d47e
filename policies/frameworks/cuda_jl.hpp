#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework cuda_jl{
    .name = "CUDA.jl",
    .copies = Copies::unclassified,
    .packages = {"CUDA/*.jl", "CUDACore/*.jl", "GPUArrays*.jl", "GPUCompiler/*.jl",
                 "GPUToolbox/*.jl", "KernelAbstractions/*.jl", "Adapt/*.jl"},
};

}  // namespace guard::frameworks
