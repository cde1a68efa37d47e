// Streams, events and captures. Work is done as it is submitted; see progress.h.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "model/handles.h"
#include "model/progress.h"
#include "model/work.h"

namespace cudasim {

struct Stream;

struct Capture {
  uint64_t id = next_id();
  CUgraph graph = nullptr;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  uint64_t thread = 0;
  uint64_t origin = 0;  // the id of the stream that began it
  bool invalidated = false;
};

enum class StreamKind { kCreated, kLegacy, kPerThread };

struct Stream {
  StreamKind kind = StreamKind::kCreated;
  CUcontext context = nullptr;
  CUdevice device = 0;
  uint64_t id = next_id();
  unsigned flags = 0;
  int priority = 0;
  std::shared_ptr<Capture> capture;
  std::vector<std::shared_ptr<Gate>> gates;
  Clock::time_point busy_until{};
  size_t staged = 0;              // pageable bytes that wait behind them
  std::vector<CUgraphNode> tail;  // what the next captured node depends on
};

struct Event {
  CUcontext context = nullptr;
  unsigned flags = 0;
  std::optional<std::chrono::steady_clock::time_point> time;
  Mark mark;
  std::weak_ptr<Capture> capture;
  std::vector<CUgraphNode> tail;
};

using Streams = Handles<CUstream, Stream>;
using Events = Handles<CUevent, Event>;

inline constexpr int kLeastPriority = 0;
inline constexpr int kGreatestPriority = -5;

// Resolves the default streams too, and names the device in the record.
Stream& use_stream(CUstream handle);

// The end of the work that the stream has been given. The legacy stream follows blocking ones.
Mark mark_of(Stream& stream);
void add_gate(Stream& stream, std::shared_ptr<Gate> gate);
void wait_for_context(CUcontext context);

// Keeps the stream busy until then, or for as long as the work takes.
void keep_busy(Stream& stream, Clock::time_point until);
void take_time(Stream& stream, const Work& work);

// Does the work, or adds it to the graph being captured.
void submit(Stream& stream, const Work& work);

// Each of these fails, and invalidates the capture in its way, as hardware does.
void forbid_capture(Stream& stream);
void forbid_capture_in(CUcontext context);
// For calls such as cuMemAlloc, which the thread's capture mode may rule out.
void forbid_unsafe_call_during_capture();

// Fails if a capture forbids querying the event or waiting for it.
const Event& event_to_wait_for(CUevent handle);

// Every stream that is part of a capture.
std::vector<Stream*> capturing_streams();
void join_capture(Stream& stream, std::shared_ptr<Capture> capture);

}  // namespace cudasim
