#include "common/call.h"

#include <array>
#include <mutex>

namespace standin {
namespace {

constinit std::mutex primaries_lock;
constinit std::array<CUcontext, 64> primaries{};
constinit thread_local int chosen_device = 0;
constinit thread_local bool has_chosen = false;

CUcontext current_context() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent)(&context);
  return context;
}

}  // namespace

void start() {
  static const cudaError_t result = attempt([] { DRIVER(cuInit)(0); });
  require(result == cudaSuccess, result);
}

int current_device() {
  CUdevice device = chosen_device;
  if (CUcontext context = current_context()) DRIVER(cuCtxGetDevice_v2)(&device, context);
  return device;
}

CUcontext primary_context(int device) {
  require(device >= 0 && device < std::ssize(primaries), cudaErrorInvalidDevice);
  const std::lock_guard one_retain(primaries_lock);
  try {
    if (primaries[device] == nullptr) DRIVER(cuDevicePrimaryCtxRetain)(&primaries[device], device);
  } catch (const Failure& failure) {
    require(failure.code != cudaErrorNotPermitted, cudaErrorDevicesUnavailable);
    throw;
  }
  return primaries[device];
}

void activate(int device) {
  DRIVER(cuCtxSetCurrent)(primary_context(device));
  chosen_device = device;
  has_chosen = true;
}

void ensure_context() {
  if (current_context() != nullptr) return;
  int count = 0;
  for (int device = chosen_device;; ++device) {
    try {
      return activate(device);
    } catch (const Failure& failure) {
      if (has_chosen || failure.code != cudaErrorDevicesUnavailable) throw;
      DRIVER(cuDeviceGetCount)(&count);
      if (device + 1 == count) throw;
    }
  }
}

void reset_device() {
  const int device = current_device();
  const std::lock_guard one_release(primaries_lock);
  DRIVER(cuDevicePrimaryCtxReset)(device);
  DRIVER(cuCtxSetCurrent)(nullptr);
  if (primaries[device] != nullptr) DRIVER(cuDevicePrimaryCtxRelease)(device);
  primaries[device] = nullptr;
}

cudaError_t& last_error() {
  constinit thread_local cudaError_t error = cudaSuccess;
  return error;
}

}  // namespace standin
