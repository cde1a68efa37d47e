#include "entry/implementations.h"
#include "model/errors.h"

namespace cudasim::api {
namespace {

struct Description {
  CUresult code;
  const char* name;
  const char* text;
};

#define ERROR(name, text) \
  { CUDA_ERROR_##name, "CUDA_ERROR_" #name, text }

constexpr Description kDescriptions[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    ERROR(INVALID_VALUE, "invalid argument"),
    ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NOT_INITIALIZED, "initialization error"),
    ERROR(DEINITIALIZED, "driver shutting down"),
    ERROR(DEVICE_UNAVAILABLE, "device busy or unavailable"),
    ERROR(NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(INVALID_DEVICE, "invalid device ordinal"),
    ERROR(INVALID_IMAGE, "invalid kernel image"),
    ERROR(INVALID_CONTEXT, "invalid device context"),
    ERROR(NO_BINARY_FOR_GPU, "no kernel image for this device"),
    ERROR(ECC_UNCORRECTABLE, "uncorrectable ECC error"),
    ERROR(UNSUPPORTED_LIMIT, "unsupported limit"),
    ERROR(PEER_ACCESS_UNSUPPORTED, "peer access unsupported"),
    ERROR(INVALID_PTX, "invalid PTX"),
    ERROR(UNSUPPORTED_EXEC_AFFINITY, "unsupported execution affinity"),
    ERROR(FILE_NOT_FOUND, "file not found"),
    ERROR(OPERATING_SYSTEM, "a system call failed"),
    ERROR(INVALID_HANDLE, "invalid resource handle"),
    ERROR(ILLEGAL_STATE, "not possible in the present state"),
    ERROR(NOT_FOUND, "named symbol not found"),
    ERROR(NOT_READY, "device not ready"),
    ERROR(ILLEGAL_ADDRESS, "illegal memory access"),
    ERROR(LAUNCH_OUT_OF_RESOURCES, "too few resources for the launch"),
    ERROR(PEER_ACCESS_ALREADY_ENABLED, "peer access already enabled"),
    ERROR(PEER_ACCESS_NOT_ENABLED, "peer access not enabled"),
    ERROR(PRIMARY_CONTEXT_ACTIVE, "the primary context is active"),
    ERROR(CONTEXT_IS_DESTROYED, "context is destroyed"),
    ERROR(HOST_MEMORY_ALREADY_REGISTERED, "host memory already registered"),
    ERROR(HOST_MEMORY_NOT_REGISTERED, "host memory not registered"),
    ERROR(LAUNCH_FAILED, "launch failed"),
    ERROR(COOPERATIVE_LAUNCH_TOO_LARGE, "cooperative launch too large"),
    ERROR(NOT_PERMITTED, "operation not permitted"),
    ERROR(NOT_SUPPORTED, "operation not supported"),
    ERROR(SYSTEM_NOT_READY, "system not ready"),
    ERROR(SYSTEM_DRIVER_MISMATCH, "kernel module and driver do not match"),
    ERROR(STREAM_CAPTURE_UNSUPPORTED, "not permitted during stream capture"),
    ERROR(STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture"),
    ERROR(STREAM_CAPTURE_MERGE, "would merge two captures"),
    ERROR(STREAM_CAPTURE_UNMATCHED, "the capture began in another stream"),
    ERROR(STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a captured stream"),
    ERROR(CAPTURED_EVENT, "the event was recorded in a capture"),
    ERROR(STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread"),
    ERROR(GRAPH_EXEC_UPDATE_FAILURE, "the graph differs too much to update"),
    ERROR(UNKNOWN, "unknown error"),
};

const Description& describe(CUresult code) {
  for (const Description& description : kDescriptions) {
    if (description.code == code) return description;
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

}  // namespace

void cuGetErrorName(CUresult code, const char** name) {
  given(name) = nullptr;
  *name = describe(code).name;
}

void cuGetErrorString(CUresult code, const char** text) {
  given(text) = nullptr;
  *text = describe(code).text;
}

}  // namespace cudasim::api
