#pragma once

#include "policies/frameworks/framework.hpp"

namespace guard::frameworks {

inline constexpr Framework cupy{
    .name = "CuPy",
    .copies = Copies::classified,
    .packages = {"cupy/*", "cupyx/*", "cupy_backends/*"},
    .explicit_calls = {"asarray", "asanyarray", "asnumpy", "get", "set", "load", "save", "savez*",
                       "__pyx_*ndarray_*get", "__pyx_*ndarray_*set", "__pyx_*MemoryPointer_*copy_*",
                       "__pyx_*runtime_*memcpy*"},
    .bookkeeping =
        {"__pyx_*_concatenate*"},  // takes only device arrays, and uploads their addresses
    .bindings = {"cupy/*", "cupyx/*", "cupy_backends/*"},
    .probe_modules = {"cupy/_core/core.*"},
    .probe_symbol = "ndarray_base_get",
    .upload_fix = "upload it explicitly (cupy.asarray()), once if it does not change",
    .download_fix = "fetch it explicitly (.get()), or keep the value on the device",
    .peer_fix = "move it explicitly (cupy.asarray()), or keep both arrays on one device",
    .download_wait_fix =
        "fetch it less often, or into pinned memory with .get(out=..., blocking=False)",
};

}  // namespace guard::frameworks
