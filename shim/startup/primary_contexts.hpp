// Each device's primary context, which may be deferred.
#pragma once

#include "shim/check/call.hpp"

namespace guard::hooks {

CUresult retain_primary(Call& call, CUcontext* context, CUdevice device);
CUresult release_primary(Call& call, CUdevice device);
CUresult reset_primary(Call& call, CUdevice device);
CUresult get_primary_state(Call& call, CUdevice device, unsigned* flags, int* active);

// A green context retains the primary one.
CUresult create_green_context(Call& call, CUgreenCtx* context, CUdevResourceDesc resources,
                              CUdevice device);

}  // namespace guard::hooks
