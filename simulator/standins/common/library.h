// What the stand-ins for the libraries above the runtime share.
//
// They are built without NVIDIA's headers for those libraries, which a build from pip does not
// have. So a function declares its parameters only as far as the last one that it reads, which the
// calling convention allows, and a parameter that it never reads is an `Unused`.
#pragma once

#include "common/call.h"

#define STANDIN extern "C" [[gnu::visibility("default")]] int

namespace standin {

// An integer, enumeration or pointer: each takes one register or one slot of the stack.
using Unused = const void*;

// Every one of these libraries has 0 for success.
constexpr int kSuccess = 0;

// Launches one kernel that fills the card, in place of whatever the real library would launch.
// So its work is counted, and a stream capture records it.
void launch_placeholder(CUstream stream);

// The number in a CUDASIM_ variable that only the stand-ins read, or 0 if it is not set.
uint64_t number_in(const char* variable);

// Runs `body` with a context current. Returns `failure`, the library's own status, if it throws.
template <typename Body>
int status_of(int failure, Body body) {
  return with_context(body) == cudaSuccess ? kSuccess : failure;
}

// The body of a function that only hands out one value.
template <typename T, typename Value>
int answer(T* output, Value value, int if_null) {
  if (output == nullptr) return if_null;
  *output = value;
  return kSuccess;
}

template <typename T>
int create(T** output, int if_null) {
  return output != nullptr ? answer(output, new T{}, if_null) : if_null;
}

template <typename T>
int destroy(T* object) {
  delete object;
  return kSuccess;
}

template <typename Handle>
int launch_on(const Handle* handle, int if_null, int failure) {
  if (handle == nullptr) return if_null;
  return status_of(failure, [&] { launch_placeholder(handle->stream); });
}

// A descriptor whose contents no stand-in reads.
struct Opaque {};

}  // namespace standin

// A function whose arguments would only change values that are not computed.
#define IGNORED(name) \
  STANDIN name() { return standin::kSuccess; }

// The macros below use these names, which each library defines: `Handle`, which has a `stream`, and
// the statuses `kNotInitialized`, `kNoHandle`, `kInvalidValue` and `kExecutionFailed`.

// A function that is one launch on its handle's stream.
#define ROUTINE(name) \
  STANDIN name(const Handle* handle) { return launch_on(handle, kNoHandle, kExecutionFailed); }

#define CREATES(name, Type) \
  STANDIN name(Type** object) { return create(object, kInvalidValue); }
#define DESTROYS(name, Type) \
  STANDIN name(Type* object) { return destroy(object); }

// Creates a handle in a library that starts CUDA to do so.
#define STARTS(name)                                                           \
  STANDIN name(Handle** handle) {                                              \
    if (status_of(kNotInitialized, [] {}) != kSuccess) return kNotInitialized; \
    return create(handle, kInvalidValue);                                      \
  }

#define SETS(name, field)                                               \
  STANDIN name(Handle* handle, decltype(Handle::field) value) {         \
    return answer(handle ? &handle->field : nullptr, value, kNoHandle); \
  }
#define GETS(name, field)                                                    \
  STANDIN name(const Handle* handle, decltype(Handle::field)* value) {       \
    return handle ? answer(value, handle->field, kInvalidValue) : kNoHandle; \
  }

// The function's parameter at `place` receives the size of the workspace.
#define NEEDS_NO_WORKSPACE(name, place) \
  STANDIN name(UNUSED_##place, size_t* bytes) { return answer(bytes, 0, kInvalidValue); }

// So many parameters that are never read.
#define UNUSED_1 Unused
#define UNUSED_3 Unused, Unused, Unused
#define UNUSED_4 UNUSED_3, Unused
#define UNUSED_5 UNUSED_4, Unused
#define UNUSED_7 UNUSED_4, UNUSED_3
#define UNUSED_8 UNUSED_4, UNUSED_4
#define UNUSED_9 UNUSED_8, Unused
#define UNUSED_10 UNUSED_5, UNUSED_5
#define UNUSED_11 UNUSED_10, Unused
#define UNUSED_12 UNUSED_11, Unused
#define UNUSED_15 UNUSED_10, UNUSED_5
#define UNUSED_16 UNUSED_8, UNUSED_8
#define UNUSED_17 UNUSED_16, Unused
#define UNUSED_18 UNUSED_17, Unused
