/* Holds memory of its own, and more through a library, and then asks for too much. */
#include <cuda.h>

CUresult library_allocate(CUdeviceptr* address);

#ifdef LIBRARY
CUresult library_allocate(CUdeviceptr* address) {
  const volatile CUresult result = cuMemAlloc(address, 64 << 20);
  return result;
}
#else
__attribute__((noinline)) int connect_ranks(void) {
  CUdeviceptr address = 0;
  return library_allocate(&address) != CUDA_SUCCESS;
}

int main(void) {
  CUcontext context = NULL;
  CUdeviceptr address = 0;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  if (cuMemAlloc(&address, 32 << 20) || connect_ranks()) return 1;
  return cuMemAlloc(&address, 1 << 30) != CUDA_ERROR_OUT_OF_MEMORY;
}
#endif
