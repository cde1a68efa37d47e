// Launches and waits.
#pragma once

#include "shim/check/call.hpp"

namespace guard {

// Sets this folder's watch bits from the settings, when the library loads.
void watch_activity();

// After a call that made the host wait has succeeded.
void note_wait(std::string_view api, Wait wait, int64_t began_ns);

}  // namespace guard

namespace guard::hooks {

CUresult launch_grid(Call& call, CUfunction kernel, unsigned x, unsigned y, unsigned z);
CUresult launch_configured(Call& call, const CUlaunchConfig* configuration, CUfunction kernel);
CUresult launch_plane(Call& call, CUfunction kernel, int x, int y);
CUresult launch_block(Call& call, CUfunction kernel);
CUresult launch_on_devices(Call& call);

CUresult wait(Call& call);
CUresult free_host_memory(Call& call, void* address);

}  // namespace guard::hooks
