#include "model/streams.h"

#include <algorithm>
#include <map>
#include <set>

#include "machine/settings.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/graphs.h"
#include "model/threads.h"

namespace cudasim {
namespace {

// By context id and thread id; the legacy stream has thread 0.
using DefaultStreams = std::map<std::pair<uint64_t, uint64_t>, CUstream>;

// Streams that have joined a capture, so that an allocation need not look through all of them.
struct Joined {
  std::set<CUstream> handles;
};

// Gates that may still be closed, with their streams' contexts, and whether those are blocking.
struct ContextGate {
  std::shared_ptr<Gate> gate;
  CUcontext context;
  bool is_blocking;
};

std::vector<ContextGate>& closed_gates() {
  auto& gates = the<std::vector<ContextGate>>();
  std::erase_if(gates, [](const ContextGate& entry) { return entry.gate->is_open(); });
  return gates;
}

// When a context's last kernel ends: of all its streams, of the blocking ones, and of the legacy
// one.
struct Ends {
  Clock::time_point all, blocking, legacy;
};
using ContextEnds = std::map<CUcontext, Ends>;

bool kernels_take_time() { return settings().kernel_time_us > 0 || settings().block_time_ns > 0; }

bool is_blocking(const Stream& stream) { return (stream.flags & CU_STREAM_NON_BLOCKING) == 0; }

// The legacy stream and the blocking ones take turns. Any others run side by side.
Clock::time_point end_of(const Stream& stream) {
  if (!kernels_take_time() || !is_blocking(stream)) return stream.busy_until;
  const Ends& ends = the<ContextEnds>()[stream.context];
  return std::max(stream.busy_until,
                  stream.kind == StreamKind::kLegacy ? ends.blocking : ends.legacy);
}

Stream& default_stream(StreamKind kind) {
  const Context& context = current_context();
  const uint64_t thread = kind == StreamKind::kPerThread ? this_thread().id : 0;
  CUstream& handle = the<DefaultStreams>()[{context.id, thread}];
  if (handle == nullptr) {
    Stream stream;
    stream.kind = kind;
    stream.context = context.handle;
    stream.device = context.device;
    handle = the<Streams>().add(std::move(stream));
  }
  return the<Streams>().at(handle);
}

[[noreturn]] void invalidate(Capture& capture, CUresult code) {
  capture.invalidated = true;
  fail(code);
}

// The legacy stream waits for all blocking streams, which cannot be done to a captured one.
void forbid_implicit_dependency(const Stream& stream) {
  if (stream.kind != StreamKind::kLegacy) return;
  for (Stream* other : capturing_streams()) {
    if (other->context == stream.context && (other->flags & CU_STREAM_NON_BLOCKING) == 0) {
      invalidate(*other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
  }
}

}  // namespace

Stream& use_stream(CUstream handle) {
  if (handle == nullptr) {
    handle = call().per_thread_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
  if (handle == CU_STREAM_LEGACY) return default_stream(StreamKind::kLegacy);
  if (handle == CU_STREAM_PER_THREAD) return default_stream(StreamKind::kPerThread);
  Stream& stream = the<Streams>().at(handle);
  use_device(stream.device);
  return stream;
}

Mark mark_of(Stream& stream) {
  std::erase_if(stream.gates, [](const auto& gate) { return gate->is_open(); });
  Mark mark{stream.context, stream.id, next_id(), stream.gates, end_of(stream)};
  for (const auto& [gate, context, blocks] : closed_gates()) {
    if (stream.kind == StreamKind::kLegacy && context == stream.context && blocks) {
      mark.gates.push_back(gate);
    }
  }
  return mark;
}

void add_gate(Stream& stream, std::shared_ptr<Gate> gate) {
  closed_gates().push_back({gate, stream.context, is_blocking(stream)});
  stream.gates.push_back(std::move(gate));
}

void wait_for_context(CUcontext context) {
  for (const ContextGate& closed : closed_gates()) {
    if (closed.context == context) throw MustWait{};
  }
  if (!kernels_take_time()) return;
  if (const auto end = the<ContextEnds>()[context].all; end > Clock::now()) throw MustWait{end};
}

void keep_busy(Stream& stream, Clock::time_point until) {
  if (until <= stream.busy_until) return;
  stream.busy_until = until;
  Ends& ends = the<ContextEnds>()[stream.context];
  ends.all = std::max(ends.all, until);
  if (is_blocking(stream)) ends.blocking = std::max(ends.blocking, until);
  if (stream.kind == StreamKind::kLegacy) ends.legacy = until;
}

void take_time(Stream& stream, const Work& work) {
  const auto* launch = std::get_if<CUDA_KERNEL_NODE_PARAMS>(&work);
  if (launch == nullptr || !kernels_take_time()) return;
  constexpr uint64_t kMostBlocks = uint64_t{1} << 24;  // so that no time overflows
  const uint64_t blocks = uint64_t{launch->gridDimX} * launch->gridDimY * launch->gridDimZ;
  const std::chrono::nanoseconds length(settings().kernel_time_us * 1000 +
                                        settings().block_time_ns * std::min(blocks, kMostBlocks));
  keep_busy(stream, std::max(end_of(stream), Clock::now()) + length);
}

void submit(Stream& stream, const Work& work) {
  forbid_implicit_dependency(stream);
  if (!stream.capture) {
    perform(work);
    return take_time(stream, work);
  }
  require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  stream.tail = {add_node(stream.capture->graph, stream.tail, work)};
}

void forbid_capture(Stream& stream) {
  forbid_implicit_dependency(stream);
  if (stream.capture) invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void forbid_capture_in(CUcontext context) {
  for (Stream* stream : capturing_streams()) {
    if (stream->context == context) forbid_capture(*stream);
  }
}

void forbid_unsafe_call_during_capture() {
  const Thread& thread = this_thread();
  if (thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (Stream* stream : capturing_streams()) {
    const Capture& capture = *stream->capture;
    const bool own = capture.thread == thread.id && capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    const bool global = capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                        thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (own || global) forbid_capture(*stream);
  }
}

const Event& event_to_wait_for(CUevent handle) {
  const Event& event = the<Events>().at(handle);
  require(event.capture.expired(), CUDA_ERROR_CAPTURED_EVENT);
  forbid_unsafe_call_during_capture();
  return event;
}

std::vector<Stream*> capturing_streams() {
  std::vector<Stream*> capturing;
  std::erase_if(the<Joined>().handles, [&](CUstream handle) {
    Stream* stream = the<Streams>().find(handle);
    if (stream == nullptr || !stream->capture) return true;
    capturing.push_back(stream);
    return false;
  });
  return capturing;
}

void join_capture(Stream& stream, std::shared_ptr<Capture> capture) {
  stream.capture = std::move(capture);
  stream.tail.clear();
  for (auto& [handle, candidate] : the<Streams>()) {
    if (&candidate == &stream) the<Joined>().handles.insert(handle);
  }
}

}  // namespace cudasim
