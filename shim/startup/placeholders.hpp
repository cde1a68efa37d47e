// Deferred primary contexts. The program holds a placeholder for each, for the life of the process.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "shim/process/devices.hpp"
#include "shim/real/cuda_api.hpp"

namespace guard {

CUcontext placeholder_for(int device);
std::optional<int> device_of_placeholder(const void* handle);

struct DeferredContext {
  std::mutex mutex;                      // held while the real one is created
  std::atomic<bool> issued{false};       // the program has its placeholder
  std::atomic<CUcontext> real{nullptr};  // once it is set, the driver keeps count instead
  unsigned retains = 0;
  std::atomic<bool> active{false};  // retained since it was last released or reset
};
DeferredContext& deferred_context(int device);

// The device whose deferred context became this real one.
std::optional<int> device_of_realised(CUcontext context);

// The calling thread's context stack is the driver's with gaps: places that hold a context which
// the driver has not been told about.
namespace gaps {

// The device of the current context, if that is a gap.
std::optional<int> current();
bool has_room();
void push(int device);
void pop();
void clear();

// The driver's own stack grew or shrank.
void driver_pushed();
void driver_popped();

}  // namespace gaps
}  // namespace guard
