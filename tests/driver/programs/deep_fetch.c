/* A download beneath 300 frames of a library. -DLIBRARY builds that library. */
#include <cuda.h>

int fetch_from(CUdeviceptr address, int depth);

#ifdef LIBRARY
/* NOLINTNEXTLINE(misc-no-recursion) */
int fetch_from(CUdeviceptr address, int depth) {
  int value = 0;
  return depth > 0 ? fetch_from(address, depth - 1) * depth
                   : (int)cuMemcpyDtoH(&value, address, sizeof value);
}
#else
int main(void) {
  CUcontext context = 0;
  CUdeviceptr address = 0;
  return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
         cuMemAlloc(&address, 4) || fetch_from(address, 300);
}
#endif
