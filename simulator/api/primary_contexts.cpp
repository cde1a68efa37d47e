#include "entry/implementations.h"
#include "model/call.h"
#include "model/contexts.h"

namespace cudasim::api {

void cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  Context& context = primary_context(device);
  given(handle) = context.handle;
  if (!context.active) begin_context(context);
  ++context.references;
}

void cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  Context& context = primary_context(device);
  report_held(device);
  require(context.references > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--context.references == 0) api::cuDevicePrimaryCtxReset_v2(device);
}

// A reset keeps the references: their holders still release them.
void cuDevicePrimaryCtxReset_v2(CUdevice device) {
  Context& context = primary_context(device);
  end_context(context);
  context.flags = 0;
}

void cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  Context& context = primary_context(device);
  check_context_flags(flags);
  context.flags = flags;
}

void cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  require(!primary_context(device).active, CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE);
  api::cuDevicePrimaryCtxSetFlags_v2(device, flags);
}

void cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  const Context& context = primary_context(device);
  given(flags) = context.flags;
  given(active) = context.active ? 1 : 0;
}

}  // namespace cudasim::api
