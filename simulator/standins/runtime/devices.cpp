#include "common/call.h"

using namespace standin;

namespace {

void fill_properties(cudaDeviceProp& all, int device) {
  const auto read = [device](auto& field, CUdevice_attribute name) {
    int value = 0;
    DRIVER(cuDeviceGetAttribute)(&value, name, device);
    field = value;
  };
  all = {};
  DRIVER(cuDeviceGetName)(all.name, sizeof all.name, device);
  DRIVER(cuDeviceGetUuid)(&all.uuid, device);
  DRIVER(cuDeviceTotalMem)(&all.totalGlobalMem, device);

#define READ(field, name) read(all.field, CU_DEVICE_ATTRIBUTE_##name)
  READ(major, COMPUTE_CAPABILITY_MAJOR);
  READ(minor, COMPUTE_CAPABILITY_MINOR);
  READ(multiProcessorCount, MULTIPROCESSOR_COUNT);
  READ(warpSize, WARP_SIZE);
  READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
  READ(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR);
  READ(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR);
  READ(maxThreadsDim[0], MAX_BLOCK_DIM_X);
  READ(maxThreadsDim[1], MAX_BLOCK_DIM_Y);
  READ(maxThreadsDim[2], MAX_BLOCK_DIM_Z);
  READ(maxGridSize[0], MAX_GRID_DIM_X);
  READ(maxGridSize[1], MAX_GRID_DIM_Y);
  READ(maxGridSize[2], MAX_GRID_DIM_Z);
  READ(regsPerBlock, MAX_REGISTERS_PER_BLOCK);
  READ(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR);
  READ(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
  READ(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  READ(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  READ(totalConstMem, TOTAL_CONSTANT_MEMORY);
  READ(l2CacheSize, L2_CACHE_SIZE);
  READ(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH);
  READ(memPitch, MAX_PITCH);
  READ(textureAlignment, TEXTURE_ALIGNMENT);
  READ(pciBusID, PCI_BUS_ID);
  READ(unifiedAddressing, UNIFIED_ADDRESSING);
  READ(canMapHostMemory, CAN_MAP_HOST_MEMORY);
  READ(managedMemory, MANAGED_MEMORY);
  READ(concurrentKernels, CONCURRENT_KERNELS);
  READ(cooperativeLaunch, COOPERATIVE_LAUNCH);
  READ(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED);
#undef READ
}

}  // namespace

cudaError_t cudaRuntimeGetVersion(int* version) {
  return attempt([&] {
    require(version != nullptr);
    *version = CUDART_VERSION;
  });
}

// NVIDIA's runtime calls cuInit even for this, and answers whether or not that worked.
cudaError_t cudaDriverGetVersion(int* version) {
  const cudaError_t earlier = last_error();
  attempt(start);
  last_error() = earlier;
  return attempt([&] { DRIVER(cuDriverGetVersion)(version); });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  return with_driver([&] {
    const CUresult result = look_up(name, function, static_cast<int>(version), flags,
                                    reinterpret_cast<CUdriverProcAddressQueryResult*>(status));
    require(result == CUDA_SUCCESS, static_cast<cudaError_t>(result));
  });
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (count != nullptr) *count = 0;
  IN_DRIVER(cuDeviceGetCount, count);
}

cudaError_t cudaGetDevice(int* device) {
  return with_driver([&] {
    require(device != nullptr);
    *device = current_device();
  });
}

cudaError_t cudaSetDevice(int device) {
  return with_driver([&] { activate(device); });
}

cudaError_t cudaDeviceReset() { return with_driver(reset_device); }

cudaError_t cudaDeviceSynchronize() { IN_CONTEXT(cuCtxSynchronize_v2, nullptr); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return with_driver([&] {
    require(properties != nullptr);
    fill_properties(*properties, device);
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  IN_CONTEXT(cuCtxEnablePeerAccess, primary_context(peer), flags);
}
