#include "shim/startup/placeholders.hpp"

#include <array>

#include "shim/host/per_process.hpp"
#include "shim/process/watch.hpp"

namespace guard {
namespace {

// Only their addresses matter. They are readable zeros, so that a driver which is handed one by a
// route that we cannot see finds no context there.
struct alignas(64) Placeholder {};
constinit std::array<Placeholder, most_devices> placeholders{};

struct Gap {
  int device;
  unsigned covered_by;  // how many of the driver's entries lie directly on top of it
};
GUARD_THREAD_LOCAL std::array<Gap, 16> gap_stack{};
GUARD_THREAD_LOCAL size_t gap_count = 0;

Gap* top_gap() { return gap_count > 0 ? &gap_stack[gap_count - 1] : nullptr; }

void update_watch() {
  watch::in_thread.raised &= ~watch::unsettled;
  if (gaps::current()) watch::in_thread.raised |= watch::unsettled;
}

}  // namespace

CUcontext placeholder_for(int device) { return reinterpret_cast<CUcontext>(&placeholders[device]); }

std::optional<int> device_of_placeholder(const void* handle) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(placeholders.data());
  if (offset >= sizeof placeholders || offset % sizeof(Placeholder) != 0) return std::nullopt;
  return static_cast<int>(offset / sizeof(Placeholder));
}

DeferredContext& deferred_context(int device) {
  return per_process<std::array<DeferredContext, most_devices>>()[device];
}

std::optional<int> device_of_realised(CUcontext context) {
  const auto& all = per_process<std::array<DeferredContext, most_devices>>();
  for (int device = 0; context != nullptr && device < most_devices; ++device) {
    if (all[device].real.load(std::memory_order_relaxed) == context) return device;
  }
  return std::nullopt;
}

namespace gaps {

std::optional<int> current() {
  const Gap* gap = top_gap();
  if (gap == nullptr || gap->covered_by > 0) return std::nullopt;
  return gap->device;
}

bool has_room() { return gap_count < gap_stack.size(); }

void push(int device) {
  gap_stack[gap_count++] = {device, 0};
  update_watch();
}

void pop() {
  --gap_count;
  update_watch();
}

void clear() {
  gap_count = 0;
  update_watch();
}

void driver_pushed() {
  if (Gap* gap = top_gap()) ++gap->covered_by;
  update_watch();
}

void driver_popped() {
  if (Gap* gap = top_gap(); gap != nullptr && gap->covered_by > 0) --gap->covered_by;
  update_watch();
}

}  // namespace gaps
}  // namespace guard
