/* A library that downloads a value. The tests give it the names of libraries that they lack. */
#include <cuda.h>

int fetch(CUdeviceptr address) {
  int value = 0;
  return cuMemcpyDtoH(&value, address, sizeof value);
}

int cublasGetVector(CUdeviceptr address) { return fetch(address) != 0 ? 800 : 0; }
