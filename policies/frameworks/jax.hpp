#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

// The name under which shim/pjrt/jax_hooks.py runs. Its frames count as JAX's.
inline constexpr char jax_hooks_file[] = "<cudaguard's hooks in JAX>";

// These only pass their caller's arguments on to jax.jit and its kin, so they hold no sites.
inline constexpr Words jax_wrappers = {"flax/nnx/transforms/*", "equinox/_jit.py", "equinox/_ad.py",
                                       "equinox/_vmap_pmap.py", "equinox/_module*"};

inline constexpr Framework jax{
    .name = "XLA",
    .copies = Copies::through_pjrt,
    .packages = {"jax/*", "jaxlib/*", "jax_plugins/*", "jax_cuda*", jax_hooks_file},
    .libraries = {"xla_cuda_plugin*", "xla_extension*", "libxla*", "libjax_common*", "pjrt_c_api*",
                  "libpjrt*"},
    // As in its own guard, for which jnp.array is explicit because it calls device_put.
    .explicit_within = {"device_put", "device_put_sharded", "device_put_replicated", "device_get"},
    .bookkeeping = {"*_const_args"},  // a compiled function's constants, which its own guard allows
    .worker = {"stream_executor::gpu::CudaExecutor::Init"},
    .worker_awaited_in = {"make_c_api_client"},
    .upload_fix = "upload it explicitly (jax.device_put()), once if it does not change",
    .download_fix = "fetch it explicitly (jax.device_get()), or keep the value on the device",
    .peer_fix = "move it explicitly (jax.device_put()), or keep both arrays on one device",
    .download_wait_fix = "start it early with copy_to_host_async(), and read it a step later",
    // Only these are the program's. XLA's other waits are for compiling, loading and cleaning up.
    .special_wait_fixes =
        {{{"*Thunk::ExecuteOnStream*"}, "use an operation that needs no value on the host"},
         {{"*WhileThunk::ExecuteOnStream*", "*ConditionalThunk::ExecuteOnStream*"},
          "the host reads this condition; use lax.scan, a fixed count or jnp.where"},
         {{"jax_cuda*/cuda_plugin_extension*"},
          "a host callback stops the device; return the value, and read it once in many steps"}},
    .why_not_deferred = "JAX uses each of its devices as it starts, which its first array causes",
    .deferral_fix =
        "make constants with NumPy during imports; keep JAX to one card with "
        "GUARD_DEVICES, or off all with JAX_PLATFORMS=cpu",
    .cpu_only_hints = {"JAX_PLATFORMS=cpu"},
    .unkept_downloads = {"*::CopyToMemorySpace*"},
    .separate_waits = {"jax/_src/array.py", jax_hooks_file, "jax/_src/tree.py",
                       "jax/_src/tree_util.py"},
    .growth_switches = {"XLA_PYTHON_CLIENT_PREALLOCATE=false",
                        "XLA_PYTHON_CLIENT_PREALLOCATE=False", "XLA_PYTHON_CLIENT_PREALLOCATE=0",
                        "XLA_PYTHON_CLIENT_ALLOCATOR=platform"},
    .prealloc_fix = "let it grow on demand, with XLA_PYTHON_CLIENT_PREALLOCATE=false",
    .cache_modules = {"xla_cuda_plugin*"},
};

}  // namespace guard::frameworks
