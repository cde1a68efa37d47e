#include "shim/memory/queued.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "policies/sizes.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/locked.hpp"
#include "shim/memory/contexts.hpp"
#include "shim/memory/limits.hpp"
#include "shim/process/configuration.hpp"

namespace guard {
namespace {

constexpr size_t max_marks = 1024;

struct Context {
  CUcontext handle;
  ContextGeneration generation;
  bool operator==(const Context&) const = default;
};

struct Stream {
  int device;
  CUstream handle;
  pthread_t thread;  // for the per-thread stream
  bool operator==(const Stream&) const = default;
};

// An event is recorded again only when its mark is spare and no other thread holds a copy.
struct Mark {
  Context context;
  std::shared_ptr<CUevent> event;
  Stream stream{};
  uint64_t graph_bytes = 0;
  uint64_t number = 0;  // 0 while it is spare
};

struct Marks {
  std::vector<Mark> all;
  uint64_t last_number = 0;
};

Context current() {
  const auto info = current_context_info();
  return {driver::current_context(), info ? info->generation : 0};
}

Stream identify(int device, CUstream stream) {
  return {device, stream != nullptr ? stream : CU_STREAM_LEGACY,
          stream == CU_STREAM_PER_THREAD ? pthread_self() : pthread_t{}};
}

std::vector<Mark> pending_marks() {
  std::vector<Mark> pending;
  std::ranges::copy_if(Locked<Marks>()->all, std::back_inserter(pending), &Mark::number);
  if (pending.empty()) return pending;
  std::erase_if(pending, [here = current()](const Mark& mark) { return mark.context != here; });
  return pending;
}

// Creates the event if it does not exist yet.
bool record(std::shared_ptr<CUevent>& event, CUstream stream) {
  const driver::RelaxedCapture relaxed;
  CUevent fresh = nullptr;
  if (!event &&
      GUARD_REAL(cuEventCreate, &fresh, unsigned{CU_EVENT_DISABLE_TIMING}) == CUDA_SUCCESS) {
    event = std::make_shared<CUevent>(fresh);
  }
  return event && GUARD_REAL(cuEventRecord, *event, stream) == CUDA_SUCCESS;
}

bool is_unfinished(const Mark& mark) {
  return GUARD_REAL(cuEventQuery, *mark.event) == CUDA_ERROR_NOT_READY;
}

}  // namespace

void mark_queued(int device, CUstream stream, uint64_t graph_bytes) {
  if (!settings().enforcing() || limits_on(device).memory == unlimited) return;
  Mark mark{current(), nullptr, identify(device, stream), graph_bytes};
  Locked<Marks> marks;
  const uint64_t last_before = marks->last_number;
  const auto spare = std::ranges::find_if(marks->all, [&](const Mark& other) {
    return other.context == mark.context && other.number == 0 && other.event.use_count() == 1;
  });
  if (spare != marks->all.end()) {
    mark.event = spare->event;
    marks->all.erase(spare);
  }
  marks.unlock();

  const bool is_recorded = record(mark.event, stream);
  if (!mark.event) return;

  marks.lock();
  for (Mark& earlier : marks->all) {
    const bool is_covered = is_recorded && earlier.number != 0 && earlier.number <= last_before &&
                            earlier.context == mark.context && earlier.stream == mark.stream;
    if (!is_covered) continue;
    mark.graph_bytes = std::max(mark.graph_bytes, earlier.graph_bytes);
    earlier.number = 0;
  }
  mark.number = is_recorded ? ++marks->last_number : 0;
  // The oldest is most likely that of a stream or a context that is gone.
  if (marks->all.size() == max_marks) marks->all.erase(marks->all.begin());
  marks->all.push_back(std::move(mark));
}

uint64_t graph_bytes_beside(int device, CUstream stream) {
  uint64_t bytes = 0;
  for (const Mark& mark : pending_marks()) {
    const bool is_beside = mark.stream.device == device && mark.stream != identify(device, stream);
    if (mark.graph_bytes == 0 || !is_beside) continue;
    const driver::RelaxedCapture relaxed;
    if (is_unfinished(mark)) bytes = saturating_add(bytes, mark.graph_bytes);
  }
  return bytes;
}

bool finish_queued(int64_t patience_ns) {
  const int64_t deadline_ns = monotonic_ns() + patience_ns;
  bool all_finished = true;
  for (const Mark& mark : pending_marks()) {
    const driver::RelaxedCapture relaxed;
    bool unfinished = is_unfinished(mark);
    for (; unfinished && monotonic_ns() < deadline_ns; unfinished = is_unfinished(mark)) usleep(50);
    all_finished &= !unfinished;
    if (unfinished) continue;
    // This returns at once, but a pool releases memory only after a synchronisation, not a query.
    GUARD_REAL(cuEventSynchronize, *mark.event);
    const Locked<Marks> marks;
    const auto stored = std::ranges::find(marks->all, mark.number, &Mark::number);
    if (stored != marks->all.end()) stored->number = 0;
  }
  return all_finished;
}

bool is_queued_elsewhere(int device) {
  const Context here = current();
  const Locked<Marks> marks;
  return std::ranges::any_of(marks->all, [&](const Mark& mark) {
    return mark.number != 0 && mark.stream.device == device && mark.context != here &&
           Locked<ContextGenerations>()->of(mark.context.handle, device) == mark.context.generation;
  });
}

void forget_queued(CUcontext context) {
  const Locked<Marks> marks;
  std::erase_if(marks->all, [context](const Mark& mark) { return mark.context.handle == context; });
}

}  // namespace guard
