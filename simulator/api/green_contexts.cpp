// Green contexts. Each retains its device's primary context, and is otherwise a name for it.
#include "entry/implementations.h"
#include "machine/hardware.h"
#include "model/contexts.h"
#include "model/devices.h"

namespace cudasim::api {
namespace {

struct Resources {};
using Descriptions = Handles<CUdevResourceDesc, Resources, CUDA_ERROR_INVALID_VALUE>;

Context& green_context(CUgreenCtx handle) {
  Context& context = the<Contexts>().at(reinterpret_cast<CUcontext>(handle));
  require(context.green, CUDA_ERROR_INVALID_CONTEXT);
  require(context.active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

}  // namespace

void cuDeviceGetDevResource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
  use_device(device);
  require(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
  given(resource) = {};
  resource->type = type;
  resource->sm.smCount = kMultiprocessors;
}

void cuDevResourceGenerateDesc(CUdevResourceDesc* handle, CUdevResource* resources,
                               unsigned count) {
  require(resources != nullptr && count > 0);
  given(handle) = the<Descriptions>().add({});
}

void cuGreenCtxCreate(CUgreenCtx* handle, CUdevResourceDesc resources, CUdevice device,
                      unsigned flags) {
  the<Descriptions>().at(resources);
  require(handle != nullptr && flags == CU_GREEN_CTX_DEFAULT_STREAM);
  CUcontext primary = nullptr;
  api::cuDevicePrimaryCtxRetain(&primary, device);
  Context& context = add_context(device);
  context.green = context.active = true;
  *handle = reinterpret_cast<CUgreenCtx>(context.handle);
}

void cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx handle) {
  given(context) = green_context(handle).handle;
}

void cuGreenCtxDestroy(CUgreenCtx handle) {
  Context& context = green_context(handle);
  context.active = false;
  api::cuDevicePrimaryCtxRelease_v2(context.device);
}

}  // namespace cudasim::api
