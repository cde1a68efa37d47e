// Contexts that a program creates for itself.
#pragma once

#include "shim/check/call.hpp"

namespace guard::hooks {

CUresult create_context(Call& call, CUcontext* context, unsigned flags, CUdevice device);
CUresult destroy_context(Call& call, CUcontext context);
CUresult detach_context(Call& call, CUcontext context);

inline CUresult create_context_v3(Call& call, CUcontext* context, CUexecAffinityParam* /*affinity*/,
                                  int /*count*/, unsigned flags, CUdevice device) {
  return create_context(call, context, flags, device);
}

inline CUresult create_context_v4(Call& call, CUcontext* context, CUctxCreateParams* /*parameters*/,
                                  unsigned flags, CUdevice device) {
  return create_context(call, context, flags, device);
}

}  // namespace guard::hooks
