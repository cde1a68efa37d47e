/* Built with CUDA 12's headers. Prints whether each part of its cudaDeviceProp is in its place. */
#include <cuda_runtime_api.h>
#include <stdio.h>

static int is(size_t member, enum cudaDeviceAttr name) {
  int value = 0;
  return cudaDeviceGetAttribute(&value, name, 0) == cudaSuccess && value > 0 &&
         member == (size_t)value;
}

int main(void) {
  struct cudaDeviceProp all;
  if (cudaGetDeviceProperties(&all, 0) != cudaSuccess) return 1;
  printf("[%zu, %d, %d, %d, %d, %d, %d, %d]\n", sizeof all,
         is(all.maxGridSize[2], cudaDevAttrMaxGridDimZ),
         is(all.major, cudaDevAttrComputeCapabilityMajor),
         is(all.multiProcessorCount, cudaDevAttrMultiProcessorCount),
         is(all.unifiedAddressing, cudaDevAttrUnifiedAddressing),
         is(all.maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor),
         is(all.regsPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor),
         is(all.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin));
}
