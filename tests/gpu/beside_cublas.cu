// Chooses the last device, then lets cuBLAS, which has a runtime of its own, be the first to use
// it.
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <cstdio>

int main() {
  int count = 0;
  int error = cudaGetDeviceCount(&count);
  error |= cudaSetDevice(count - 1);
  cublasHandle_t cublas = nullptr;
  error |= cublasCreate(&cublas);

  const float values[] = {3, 4};
  float* on_device = nullptr;
  float square = 0;
  cudaPointerAttributes place{};
  error |= cudaMalloc(&on_device, sizeof values);
  error |= cublasSetVector(2, sizeof(float), values, 1, on_device, 1);
  error |= cublasSdot(cublas, 2, on_device, 1, on_device, 1, &square);
  error |= cudaPointerGetAttributes(&place, on_device);
  std::printf("[%d, %g, %s]\n", error, square, place.device == count - 1 ? "true" : "false");
}
