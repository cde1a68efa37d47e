#include <algorithm>

#include "entry/implementations.h"
#include "machine/settings.h"
#include "model/contexts.h"
#include "model/streams.h"

namespace cudasim::api {

void cuEventCreate(CUevent* handle, unsigned flags) {
  constexpr unsigned kFlags =
      CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
  Event event;
  event.context = current_context().handle;
  event.flags = flags;
  require(handle != nullptr && (flags & ~kFlags) == 0);
  *handle = the<Events>().add(std::move(event));
}

void cuEventDestroy_v2(CUevent handle) { the<Events>().remove(handle); }

void cuEventRecordWithFlags(CUevent handle, CUstream stream_handle, unsigned flags) {
  Stream& stream = use_stream(stream_handle);
  Event& event = the<Events>().at(handle);
  require(event.context == stream.context, CUDA_ERROR_INVALID_HANDLE);
  require(flags == CU_EVENT_RECORD_DEFAULT, CUDA_ERROR_NOT_SUPPORTED);
  event.mark = mark_of(stream);
  event.time = std::max(Clock::now(), event.mark.time);
  event.capture = stream.capture;
  event.tail = stream.tail;
}

void cuEventQuery(CUevent handle) {
  require(event_to_wait_for(handle).mark.is_finished(), CUDA_ERROR_NOT_READY);
}

void cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  const auto time_of = [](CUevent handle) {
    const Event& event = the<Events>().at(handle);
    require(event.time && (event.flags & CU_EVENT_DISABLE_TIMING) == 0, CUDA_ERROR_INVALID_HANDLE);
    require(*event.time <= Clock::now(), CUDA_ERROR_NOT_READY);
    return *event.time;
  };
  given(milliseconds) =
      std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  // A framework that times its algorithms then keeps the first, so that a verdict repeats.
  if (settings().is_trial) *milliseconds = 1;
}

// A captured event draws the stream into its capture.
void cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  Stream& stream = use_stream(stream_handle);
  const Event& event = the<Events>().at(handle);
  require(flags <= CU_EVENT_WAIT_EXTERNAL);
  const std::shared_ptr<Capture> capture = event.capture.lock();
  if (!capture) {
    for (const auto& gate : event.mark.gates) add_gate(stream, gate);
    keep_busy(stream, event.mark.time);
    return;
  }

  require(stream.kind != StreamKind::kLegacy, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!stream.capture) join_capture(stream, capture);
  require(stream.capture == capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  for (CUgraphNode node : event.tail) {
    if (std::ranges::count(stream.tail, node) == 0) stream.tail.push_back(node);
  }
}

}  // namespace cudasim::api
