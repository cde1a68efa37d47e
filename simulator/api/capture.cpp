#include "entry/implementations.h"
#include "model/graphs.h"
#include "model/streams.h"
#include "model/threads.h"

namespace cudasim::api {

void cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = use_stream(handle);
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(stream.kind != StreamKind::kLegacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
  auto capture = std::make_shared<Capture>();
  capture->graph = the<Graphs>().add({});
  capture->mode = mode;
  capture->thread = this_thread().id;
  capture->origin = stream.id;
  join_capture(stream, std::move(capture));
}

void cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  const Stream& origin = use_stream(handle);
  const std::shared_ptr<Capture> capture = origin.capture;
  if (!capture) fail(CUDA_ERROR_ILLEGAL_STATE);
  require(capture->origin == origin.id, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture->thread == this_thread().id || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED,
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);

  for (Stream* stream : capturing_streams()) {
    if (stream->capture != capture) continue;
    stream->capture.reset();
    stream->tail.clear();
  }
  store_if_wanted(graph, capture->invalidated ? nullptr : capture->graph);
  if (capture->invalidated || graph == nullptr) destroy_graph(capture->graph);
  require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

void cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                               CUgraph* graph, const CUgraphNode** tail,
                               const CUgraphEdgeData** edges, size_t* tail_count) {
  const Stream& stream = use_stream(handle);
  given(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!stream.capture) return;
  *status = stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                        : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  store_if_wanted(id, stream.capture->id);
  store_if_wanted(graph, stream.capture->graph);
  store_if_wanted(tail, stream.tail.data());
  store_if_wanted(edges, nullptr);
  store_if_wanted(tail_count, stream.tail.size());
}

void cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                               CUgraph* graph, const CUgraphNode** tail, size_t* tail_count) {
  api::cuStreamGetCaptureInfo_v3(stream, status, id, graph, tail, nullptr, tail_count);
}

void cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  require(given(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, this_thread().capture_mode);
}

}  // namespace cudasim::api
