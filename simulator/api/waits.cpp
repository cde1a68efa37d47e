#include "entry/implementations.h"
#include "model/contexts.h"
#include "model/memory.h"
#include "model/pools.h"
#include "model/streams.h"

namespace cudasim::api {
namespace {

void synchronise(const Mark& mark, CUdevice device) {
  wait_for(mark);
  release_pool_surplus(device, [&](const Mark& free) {
    return free.stream == mark.stream && free.number < mark.number;
  });
}

}  // namespace

void cuCtxSynchronize_v2(CUcontext handle) {
  const Context& context = given_or_current_context(handle);
  forbid_capture_in(context.handle);
  wait_for_context(context.handle);
  release_pool_surplus(context.device,
                       [&](const Mark& free) { return free.context == context.handle; });
}

void cuStreamSynchronize(CUstream handle) {
  Stream& stream = use_stream(handle);
  forbid_capture(stream);
  forbid_unsafe_call_during_capture();
  synchronise(mark_of(stream), stream.device);
}

void cuEventSynchronize(CUevent handle) {
  const Event& event = event_to_wait_for(handle);
  synchronise(event.mark, active_context(event.context).device);
}

void cuStreamWaitValue32_v2(CUstream handle, CUdeviceptr address, cuuint32_t least,
                            unsigned flags) {
  Stream& stream = use_stream(handle);
  require(flags == CU_STREAM_WAIT_VALUE_GEQ && !stream.capture, CUDA_ERROR_NOT_SUPPORTED);
  require(address % sizeof least == 0);
  check_range(address, sizeof least, CU_MEM_ACCESS_FLAGS_PROT_READ);
  const auto* word = reinterpret_cast<const uint32_t*>(piece_at(address, sizeof least).data);
  add_gate(stream, std::make_shared<Gate>(Gate{region_containing(address)->storage, word, least}));
}

}  // namespace cudasim::api
