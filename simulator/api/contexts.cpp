// Creating and destroying contexts, and each thread's stack of them.

#include "model/contexts.h"
#include "entry/implementations.h"
#include "model/devices.h"
#include "model/threads.h"

namespace cudasim::api {
namespace {

// An inactive primary context can be made current, since a retain may yet revive it.
void check_can_be_current(CUcontext handle) {
  const Context& context = the<Contexts>().at(handle);
  use_device(context.device);
  require(context.active || context.primary, CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

}  // namespace

void cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device) {
  require(handle != nullptr);
  check_context_flags(flags);
  Context& context = add_context(device);
  context.flags = flags;
  begin_context(context);
  this_thread().contexts.push_back(context.handle);
  *handle = context.handle;
}

void cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam* affinities, int count, unsigned flags,
                    CUdevice device) {
  require(affinities == nullptr || count == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  api::cuCtxCreate_v2(handle, flags, device);
}

void cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams* parameters, unsigned flags,
                    CUdevice device) {
  const CUctxCreateParams asked = parameters != nullptr ? *parameters : CUctxCreateParams{};
  require(asked.cigParams == nullptr, CUDA_ERROR_NOT_SUPPORTED);
  api::cuCtxCreate_v3(handle, asked.execAffinityParams, asked.numExecAffinityParams, flags, device);
}

void cuCtxDestroy_v2(CUcontext handle) {
  require(handle != nullptr);
  Context& context = active_context(handle);
  require(!context.primary, CUDA_ERROR_INVALID_CONTEXT);
  end_context(context);
  if (current_handle() == handle) this_thread().contexts.pop_back();
}

void cuCtxPushCurrent_v2(CUcontext handle) {
  require(handle != nullptr);
  check_can_be_current(handle);
  this_thread().contexts.push_back(handle);
}

void cuCtxPopCurrent_v2(CUcontext* popped) {
  require(current_handle() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  store_if_wanted(popped, current_handle());
  this_thread().contexts.pop_back();
}

void cuCtxSetCurrent(CUcontext handle) {
  if (handle != nullptr) check_can_be_current(handle);
  auto& stack = this_thread().contexts;
  if (!stack.empty()) stack.pop_back();
  if (handle != nullptr) stack.push_back(handle);
}

void cuCtxGetCurrent(CUcontext* handle) { given(handle) = current_handle(); }

}  // namespace cudasim::api
