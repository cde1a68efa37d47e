// How the stand-ins reach the driver: as NVIDIA's libraries do, by dlopen and cuGetProcAddress.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <string_view>

namespace standin {

// A failed step throws its code, which the two APIs number alike.
struct Failure {
  cudaError_t code;
};

inline void require(bool condition, cudaError_t otherwise = cudaErrorInvalidValue) {
  if (!condition) throw Failure{otherwise};
}

// The CUDA 13.0 form of a function, whatever suffix the name has. Null if there is none.
void* driver_function(std::string_view name);

CUresult look_up(const char* name, void** function, int version, cuuint64_t flags,
                 CUdriverProcAddressQueryResult* status);

template <typename... Parameters>
auto throwing(CUresult (*function)(Parameters...)) {
  require(function != nullptr, cudaErrorInsufficientDriver);
  return [function](Parameters... arguments) {
    const CUresult result = function(arguments...);
    require(result == CUDA_SUCCESS, static_cast<cudaError_t>(result));
  };
}

// DRIVER(cuMemFree)(pointer) calls the driver, and throws if that fails.
#define DRIVER(name)                                               \
  standin::throwing([] {                                           \
    static void* const function = standin::driver_function(#name); \
    return reinterpret_cast<decltype(&name)>(function);            \
  }())

inline CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

inline CUdeviceptr* address_at(void** pointer) { return reinterpret_cast<CUdeviceptr*>(pointer); }

}  // namespace standin
