// The thread's context stack, which a deferred context can join without existing.
#pragma once

#include "shim/check/call.hpp"

namespace guard::hooks {

CUresult set_current(Call& call, CUcontext context);
CUresult push_current(Call& call, CUcontext context);
CUresult pop_current(Call& call, CUcontext* context);
CUresult get_current(Call& call, CUcontext* context);
CUresult get_current_device(Call& call, CUdevice* device);
CUresult get_context_device(Call& call, CUdevice* device, CUcontext context);

}  // namespace guard::hooks
