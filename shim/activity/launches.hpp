// Launches and waits.
#pragma once

#include "shim/check/call.hpp"

namespace guard::hooks {

CUresult launch_grid(Call& call, CUfunction kernel, unsigned x, unsigned y, unsigned z);
CUresult launch_configured(Call& call, const CUlaunchConfig* configuration, CUfunction kernel);
CUresult launch_plane(Call& call, CUfunction kernel, int x, int y);
CUresult launch_block(Call& call, CUfunction kernel);
CUresult launch_on_devices(Call& call);

CUresult wait(Call& call);
CUresult free_host_memory(Call& call, void* address);

}  // namespace guard::hooks
