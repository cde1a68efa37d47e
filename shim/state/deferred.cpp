#include "shim/state/deferred.hpp"

#include <array>

#include "shim/host/per_process.hpp"
#include "shim/state/watch.hpp"

namespace guard {
namespace {

// Only their addresses matter. They are readable zeros, so that a driver which is handed one by a
// route that we cannot see finds no context there.
struct alignas(64) Placeholder {};
constinit std::array<Placeholder, most_devices> placeholders{};

struct Gap {
  int device;
  unsigned covered_by;  // how many of the driver's entries lie directly on top of it
  Gap* below;
};
GUARD_THREAD_LOCAL Gap* top_gap = nullptr;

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

namespace gaps {

std::optional<int> current() {
  if (top_gap == nullptr || top_gap->covered_by > 0) return std::nullopt;
  return top_gap->device;
}

void push(int device) {
  top_gap = new Gap{device, 0, top_gap};
  update_watch();
}

void pop() {
  const Gap* gap = top_gap;
  top_gap = gap->below;
  delete gap;
  update_watch();
}

void driver_pushed() {
  if (top_gap != nullptr) ++top_gap->covered_by;
  update_watch();
}

void driver_popped() {
  if (top_gap != nullptr && top_gap->covered_by > 0) --top_gap->covered_by;
  update_watch();
}

}  // namespace gaps
}  // namespace guard
