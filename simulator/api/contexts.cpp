// Contexts, primary or created: their lives, their properties, and each thread's stack of them.

#include "model/contexts.h"
#include "entry/implementations.h"
#include "model/call.h"
#include "model/devices.h"
#include "model/streams.h"
#include "model/threads.h"

namespace cudasim::api {
namespace {

// An inactive primary context can be made current, since a retain may yet revive it.
void check_can_be_current(CUcontext handle) {
  const Context& context = the<Contexts>().at(handle);
  use_device(context.device);
  require(context.active || context.primary, CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

size_t default_limit(CUlimit limit) {
  switch (limit) {
    case CU_LIMIT_STACK_SIZE: return 1024;
    case CU_LIMIT_PRINTF_FIFO_SIZE: return size_t{1} << 20;
    case CU_LIMIT_MALLOC_HEAP_SIZE: return size_t{8} << 20;
    case CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT: return 2048;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY: return 64;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE: return 0;
    default: fail(CUDA_ERROR_UNSUPPORTED_LIMIT);
  }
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

void cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
  given(device) = given_or_current_context(handle).device;
}

void cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
  // cuda.h does not list CUDA_ERROR_CONTEXT_IS_DESTROYED for this function.
  const Context& context = the<Contexts>().at(handle != nullptr ? handle : current_handle());
  require(context.active, CUDA_ERROR_INVALID_CONTEXT);
  given(version) = 3020;
}

void cuCtxGetId(CUcontext handle, unsigned long long* id) {
  given(id) = given_or_current_context(handle).id;
}

void cuCtxGetFlags(unsigned* flags) { given(flags) = current_context().flags; }

void cuCtxSetFlags(unsigned flags) {
  check_context_flags(flags);
  current_context().flags = flags;
}

void cuCtxGetLimit(size_t* value, CUlimit limit) {
  given(value) = current_context().limits.emplace(limit, default_limit(limit)).first->second;
}

void cuCtxSetLimit(CUlimit limit, size_t value) {
  current_context().limits.emplace(limit, default_limit(limit)).first->second = value;
}

void cuCtxGetCacheConfig(CUfunc_cache* cache) { given(cache) = current_context().cache; }

void cuCtxSetCacheConfig(CUfunc_cache cache) { current_context().cache = cache; }

void cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  current_context();
  store_if_wanted(least, kLeastPriority);
  store_if_wanted(greatest, kGreatestPriority);
}

}  // namespace cudasim::api
