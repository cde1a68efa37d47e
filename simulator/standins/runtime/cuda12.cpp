// What a program that is built for CUDA 12 calls, and CUDA 13's headers no longer have.
#include <cstddef>
#include <cstring>

#include "common/call.h"

using namespace standin;

#define START(field) offsetof(cudaDeviceProp, field)
#define END(field) (offsetof(cudaDeviceProp, field) + sizeof cudaDeviceProp::field)

// CUDA 12's cudaDeviceProp is CUDA 13's with eight more members, each of them an int.
extern "C" [[gnu::visibility("default")]] cudaError_t cudaGetDeviceProperties_v2(void* properties,
                                                                                 int device) {
  constexpr size_t kSize = 1032;
  cudaDeviceProp all{};
  const cudaError_t error = cudaGetDeviceProperties(properties != nullptr ? &all : nullptr, device);
  if (error != cudaSuccess || properties == nullptr) return error;

  char* const older = static_cast<char*>(std::memset(properties, 0, kSize));
  size_t at = 0;
  const auto keep = [&](size_t start, size_t end, size_t alignment = sizeof(int)) {
    at = (at + alignment - 1) / alignment * alignment;
    std::memcpy(older + at, reinterpret_cast<const char*>(&all) + start, end - start);
    at += end - start;
  };
  const auto add = [&](CUdevice_attribute name) {
    int value = 0;
    cudaDeviceGetAttribute(&value, static_cast<cudaDeviceAttr>(name), device);
    std::memcpy(older + at, &value, sizeof value);
    at += sizeof value;
  };
  keep(0, END(maxGridSize));
  add(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  keep(START(totalConstMem), END(texturePitchAlignment), sizeof(size_t));
  add(CU_DEVICE_ATTRIBUTE_GPU_OVERLAP);
  keep(START(multiProcessorCount), END(multiProcessorCount));
  add(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT);
  keep(START(integrated), END(canMapHostMemory));
  add(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
  keep(START(maxTexture1D), END(maxTexture1DMipmap));
  add(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
  keep(START(maxTexture2D), END(maxSurfaceCubemapLayered));
  keep(START(surfaceAlignment), END(unifiedAddressing), sizeof(size_t));
  add(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  keep(START(memoryBusWidth), END(localL1CacheSupported));
  keep(START(sharedMemPerMultiprocessor), END(hostNativeAtomicSupported), sizeof(size_t));
  add(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  keep(START(pageableMemoryAccess), END(cooperativeLaunch));
  add(CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH);
  keep(START(sharedMemPerBlockOptin), END(unifiedFunctionPointers), sizeof(size_t));
  return cudaSuccess;
}
