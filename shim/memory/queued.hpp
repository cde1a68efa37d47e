// Frees and graph launches that the device may not have finished. A trim spares their memory, and
// a pool's until the host has synchronised with the free, so an enforced limit marks each with an
// event of its own.
//
// Only the calling thread's current context is ever waited for. The program cannot be destroying
// that one, so its events are safe to use without a lock.
#pragma once

#include <cstdint>

#include "shim/real/cuda_api.hpp"

namespace guard {

// Marks the stream's present end. `graph_bytes` is what a graph holds until then.
void mark_queued(int device, CUstream stream, uint64_t graph_bytes = 0);

// What graphs that have not finished hold, on streams other than this one.
uint64_t graph_bytes_beside(int device, CUstream stream);

// Synchronises with the marks that the device reaches within that time. True if that is all of
// them.
bool finish_queued(int64_t patience_ns);

// Whether another context, which this thread cannot wait for, has a mark on the device.
bool is_queued_elsewhere(int device);

// For a green context, whose handle the driver may reuse within one generation.
void forget_queued(CUcontext context);

}  // namespace guard
