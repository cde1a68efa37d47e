#include "entry/implementations.h"
#include "model/contexts.h"
#include "model/streams.h"

namespace cudasim::api {
namespace {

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

void cuCtxGetDevice(CUdevice* device) { given(device) = current_context().device; }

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
