#include "shim/startup/context_stack.hpp"

#include "shim/real/driver.hpp"
#include "shim/startup/context_handles.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/placeholders.hpp"

namespace guard::hooks {
namespace {

// The device of a placeholder whose context does not exist yet.
std::optional<int> still_deferred(CUcontext context) {
  const auto device = device_of_placeholder(context);
  if (!device) return std::nullopt;
  const DeferredContext& deferred = deferred_context(*device);
  return deferred.issued && deferred.real == nullptr ? device : std::nullopt;
}

void remove_current() {
  if (gaps::current()) return gaps::pop();
  CUcontext context = driver::current_context();
  if (context != nullptr && GUARD_REAL(cuCtxPopCurrent_v2, &context) == CUDA_SUCCESS) {
    gaps::driver_popped();
  }
}

// The driver's stack has no entry for a gap, so replacing one is a push.
CUresult replace_gap(Call& call, CUcontext context) {
  if (context != nullptr) {
    CUresult result = realise(context, call.name());
    if (result == CUDA_SUCCESS) result = GUARD_REAL(cuCtxPushCurrent_v2, context);
    if (result != CUDA_SUCCESS) return result;
  }
  gaps::pop();
  if (context != nullptr) gaps::driver_pushed();
  return CUDA_SUCCESS;
}

}  // namespace

CUresult set_current(Call& call, CUcontext context) {
  if (const auto device = still_deferred(context); device && gaps::has_room()) {
    remove_current();
    gaps::push(*device);
    return CUDA_SUCCESS;
  }
  if (gaps::current()) return replace_gap(call, context);
  const CUresult result = call();
  if (result == CUDA_SUCCESS && context == nullptr) gaps::driver_popped();
  return result;
}

CUresult push_current(Call& call, CUcontext context) {
  if (const auto device = still_deferred(context); device && gaps::has_room()) {
    gaps::push(*device);
    return CUDA_SUCCESS;
  }
  const CUresult result = call();
  if (result == CUDA_SUCCESS) gaps::driver_pushed();
  return result;
}

CUresult pop_current(Call& call, CUcontext* context) {
  if (deferral_has_ended()) settle(call.name());
  if (const auto device = gaps::current()) {
    if (context != nullptr) *context = placeholder_for(*device);
    gaps::pop();
    return CUDA_SUCCESS;
  }
  const CUresult result = return_context(call, context);
  if (result == CUDA_SUCCESS) gaps::driver_popped();
  return result;
}

CUresult get_current(Call& call, CUcontext* context) {
  if (deferral_has_ended()) settle(call.name());
  const auto device = gaps::current();
  if (!device || context == nullptr) return return_context(call, context);
  *context = placeholder_for(*device);
  return CUDA_SUCCESS;
}

CUresult get_current_device(Call& call, CUdevice* device) {
  return get_context_device(call, device, nullptr);
}

CUresult get_context_device(Call& call, CUdevice* device, CUcontext context) {
  if (context == nullptr && gaps::current()) context = placeholder_for(*gaps::current());
  const auto deferred = still_deferred(context);
  if (!deferred) return call();
  if (device == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (!deferred_context(*deferred).active) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  *device = *deferred;
  return CUDA_SUCCESS;
}

}  // namespace guard::hooks
