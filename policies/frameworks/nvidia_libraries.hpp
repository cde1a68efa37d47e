#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework nvidia_libraries{
    .name = "NVIDIA's libraries",
    .copies = Copies::internal,
    .libraries = {"libcublas*", "libcusolver*", "libcusparse*", "libcudnn*", "libcufft*",
                  "libcurand*", "libcutensor*", "libcudss*", "libcufile*", "libnccl*",
                  "libnvshmem*", "libnpp*", "libnvjpeg*", "libnvinfer*", "libnvrtc*",
                  "libnvJitLink*"},
    .explicit_calls = {"cublasSetVector*", "cublasGetVector*", "cublasSetMatrix*",
                       "cublasGetMatrix*"},
};

}  // namespace guard::frameworks
