#include <algorithm>

#include "entry/implementations.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/streams.h"

namespace cudasim::api {

void cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int priority) {
  const Context& context = current_context();
  require(handle != nullptr && (flags & ~CU_STREAM_NON_BLOCKING) == 0);
  Stream stream;
  stream.context = context.handle;
  stream.device = context.device;
  stream.flags = flags;
  stream.priority = std::clamp(priority, kGreatestPriority, kLeastPriority);
  *handle = the<Streams>().add(std::move(stream));
}

void cuStreamDestroy_v2(CUstream handle) {
  call().line.device = the<Streams>().at(handle).device;
  the<Streams>().remove(handle);
}

void cuStreamGetCtx(CUstream stream, CUcontext* context) {
  given(context) = use_stream(stream).context;
}

void cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  store_if_wanted(context, use_stream(stream).context);
  store_if_wanted(green, nullptr);
}

void cuStreamGetDevice(CUstream stream, CUdevice* device) {
  given(device) = use_stream(stream).device;
}

void cuStreamGetFlags(CUstream stream, unsigned* flags) { given(flags) = use_stream(stream).flags; }

void cuStreamGetId(CUstream stream, unsigned long long* id) { given(id) = use_stream(stream).id; }

void cuStreamGetPriority(CUstream stream, int* priority) {
  given(priority) = use_stream(stream).priority;
}

void cuStreamQuery(CUstream handle) {
  Stream& stream = use_stream(handle);
  forbid_capture(stream);
  forbid_unsafe_call_during_capture();
  require(mark_of(stream).is_finished(), CUDA_ERROR_NOT_READY);
}

void cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned flags) {
  forbid_capture(use_stream(stream));
  require(callback != nullptr && flags == 0);
  call().callbacks.emplace_back([=] { callback(stream, CUDA_SUCCESS, data); });
}

}  // namespace cudasim::api
