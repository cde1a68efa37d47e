// One call into the driver. Calls run one at a time, so nothing else in the model takes a lock.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "machine/record.h"
#include "model/cuda_api.h"

namespace cudasim {

struct Call {
  RecordLine line;
  bool per_thread_stream = false;
  bool reports_held = false;
  bool has_read_uncomputed = false;
  // The program's own callbacks, which run once the lock is released.
  std::vector<std::function<void()>> callbacks;
};

// The call being served.
Call& call();

// Makes the record say what this device holds when the call ends.
void report_held(CUdevice device);

// Keeps driver calls out, for code that uses the model outside one.
std::unique_lock<std::mutex> lock_model();

enum class Needs { kNothing, kInit };

CUresult serve(const char* symbol, Needs needs, void (*body)(void*), void* closure);

template <typename Body>
CUresult serve(const char* symbol, Needs needs, Body body) {
  return serve(
      symbol, needs, [](void* closure) { (*static_cast<Body*>(closure))(); }, &body);
}

}  // namespace cudasim

// Has each thread call `pause` just before and just after every driver call, with no lock held, so
// that a test can choose how threads interleave. Null turns it off.
extern "C" [[gnu::visibility("default")]] void cudasim_pause_with(void (*pause)());
