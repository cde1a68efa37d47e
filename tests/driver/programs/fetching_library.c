/* A library that downloads and allocates. The tests name it after libraries that they lack. */
#include <cuda.h>

int fetch(CUdeviceptr address) {
  int value = 0;
  return cuMemcpyDtoH(&value, address, sizeof value);
}

int cublasGetVector(CUdeviceptr address) { return fetch(address) != 0 ? 800 : 0; }

int begin(void) { return cuInit(0); }

int grab(int bytes) {
  CUdeviceptr address = 0;
  return cuMemAlloc(&address, bytes);
}
