// Launches of kernels.
#pragma once

#include "shim/check/call.hpp"

namespace guard {

// Sets this folder's watch bits from the settings, when the library loads.
void watch_activity();

}  // namespace guard

namespace guard::hooks {

CUresult launch_grid(Call& call, CUfunction kernel, unsigned x, unsigned y, unsigned z);
CUresult launch_configured(Call& call, const CUlaunchConfig* configuration, CUfunction kernel);
CUresult launch_plane(Call& call, CUfunction kernel, int x, int y);
CUresult launch_block(Call& call, CUfunction kernel);
CUresult launch_on_devices(Call& call);

}  // namespace guard::hooks
