#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework jax{
    .name = "XLA",
    .copies = Copies::fatal_to_fail,
    .packages = "jax/* jaxlib/* jax_plugins/* jax_cuda* torch_xla/*",
    .libraries =
        "xla_cuda_plugin* xla_extension* libxla* libjax_common* pjrt_c_api* libpjrt* _XLAC*",
    .cpu_only_hints = "JAX_PLATFORMS=cpu",
    .growth_switches =
        "XLA_PYTHON_CLIENT_PREALLOCATE=false XLA_PYTHON_CLIENT_PREALLOCATE=False "
        "XLA_PYTHON_CLIENT_PREALLOCATE=0 XLA_PYTHON_CLIENT_ALLOCATOR=platform",
    .prealloc_fix = "let it grow on demand, with XLA_PYTHON_CLIENT_PREALLOCATE=false",
};

}  // namespace guard::frameworks
