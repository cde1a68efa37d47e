// Chooses the last device, then lets cuBLAS, which has a runtime of its own, be the first to use
// it.
#include <cuda_runtime.h>

#include <cstdio>

// Declared here, as a machine may have the library without its headers.
using cublasHandle_t = void*;
extern "C" int cublasCreate_v2(cublasHandle_t*);
extern "C" int cublasSetVector(int, int, const void*, int, void*, int);
extern "C" int cublasSdot_v2(cublasHandle_t, int, const float*, int, const float*, int, float*);

int main() {
  int count = 0;
  int error = cudaGetDeviceCount(&count);
  error |= cudaSetDevice(count - 1);
  cublasHandle_t cublas = nullptr;
  error |= cublasCreate_v2(&cublas);

  const float values[] = {3, 4};
  float* on_device = nullptr;
  float square = 0;
  cudaPointerAttributes place{};
  error |= cudaMalloc(&on_device, sizeof values);
  error |= cublasSetVector(2, sizeof(float), values, 1, on_device, 1);
  error |= cublasSdot_v2(cublas, 2, on_device, 1, on_device, 1, &square);
  error |= cudaPointerGetAttributes(&place, on_device);
  std::printf("[%d, %g, %s]\n", error, square, place.device == count - 1 ? "true" : "false");
}
