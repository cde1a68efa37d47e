// Uses NVIDIA's runtime, and prints each call's result as JSON.
#include <cuda_runtime.h>

#include <cstdio>
#include <guard/guard.hpp>

#define SHOW(name, call) std::printf("\"%s\": %d, ", name, static_cast<int>(call))

__global__ void increment(int* value) { ++*value; }
__device__ int symbol;

int main() {
  int value = 41;
  int* device = nullptr;
  int* large = nullptr;
  cudaStream_t stream = nullptr;
  cudaDeviceProp properties{};
  std::printf("{");
  SHOW("set_device", cudaSetDevice(0));
  SHOW("malloc", cudaMalloc(&device, 1024));
  SHOW("stream", cudaStreamCreate(&stream));
  SHOW("large", cudaMalloc(&large, 128 << 20));
  SHOW("large_async", cudaMallocAsync(&large, 128 << 20, stream));
  SHOW("large_managed", cudaMallocManaged(&large, 128 << 20));

  SHOW("copy_up", cudaMemcpy(device, &value, 4, cudaMemcpyHostToDevice));
  SHOW("copy_down", cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost));
  SHOW("copy_default", cudaMemcpy(&value, device, 4, cudaMemcpyDefault));
  SHOW("copy_async", cudaMemcpyAsync(device, &value, 4, cudaMemcpyHostToDevice, stream));
  SHOW("copy_2d", cudaMemcpy2D(device, 4, &value, 4, 4, 1, cudaMemcpyHostToDevice));
  SHOW("copy_to_symbol", cudaMemcpyToSymbol(symbol, &value, 4));
  SHOW("copy_from_symbol", cudaMemcpyFromSymbol(&value, symbol, 4));
  SHOW("within_device", cudaMemcpy(device + 1, device, 4, cudaMemcpyDeviceToDevice));
  SHOW("wait", cudaStreamSynchronize(stream));

  const guard::ExplicitScope on_purpose;
  cudaGetLastError();
  cudaMemcpy(device, &value, 4, cudaMemcpyHostToDevice);
  increment<<<1, 1>>>(device);
  SHOW("launch", cudaGetLastError());
  cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost);
  cudaGetDeviceProperties(&properties, 0);
  std::printf("\"value\": %d, \"total\": %zu}\n", value, properties.totalGlobalMem);
}
