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
};

}  // namespace guard::frameworks
