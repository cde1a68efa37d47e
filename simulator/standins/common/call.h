// What every runtime call does first and last: start the driver, bind a context, keep the error.
#pragma once

#include "common/driver.h"

namespace standin {

// Calls cuInit once. As in NVIDIA's runtime, a failure lasts for the life of the process.
void start();

// The current context's device, or else the one that this thread would use.
int current_device();

// Retained the first time that it is asked for.
CUcontext primary_context(int device);

// Makes the device's primary context current.
void activate(int device);

// Activates the thread's device unless a context is current already. A thread that has chosen none
// gets the first that is available.
void ensure_context();

void reset_device();

cudaError_t& last_error();

template <typename Body>
cudaError_t attempt(Body body) {
  try {
    body();
    return cudaSuccess;
  } catch (const Failure& failure) {
    if (failure.code != cudaErrorNotReady) last_error() = failure.code;
    return failure.code;
  }
}

template <typename Body>
cudaError_t with_driver(Body body) {
  return attempt([&] {
    start();
    body();
  });
}

template <typename Body>
cudaError_t with_context(Body body) {
  return with_driver([&] {
    ensure_context();
    body();
  });
}

}  // namespace standin

// The body of a runtime function that is one driver call.
#define IN_CONTEXT(name, ...) return standin::with_context([&] { DRIVER(name)(__VA_ARGS__); })
#define IN_DRIVER(name, ...) return standin::with_driver([&] { DRIVER(name)(__VA_ARGS__); })
