// A libcuda.so.1 like WSL2's: each function looks its namesake up in the real driver, at
// REAL_DRIVER.
#include <dlfcn.h>
#include <stddef.h>

#ifndef REAL_DRIVER
#define REAL_DRIVER "libcuda.so.1.1"
#endif

typedef int Function(size_t, size_t, size_t, size_t);

#define FORWARD(name)                                                        \
  int name(size_t first, size_t second, size_t third, size_t fourth) {       \
    Function* real = (Function*)dlsym(dlopen(REAL_DRIVER, RTLD_NOW), #name); \
    return real(first, second, third, fourth);                               \
  }

FORWARD(cuInit)
FORWARD(cuDeviceGetCount)
FORWARD(cuDevicePrimaryCtxRetain)
FORWARD(cuDevicePrimaryCtxGetState)
FORWARD(cuCtxSetCurrent)
FORWARD(cuCtxGetCurrent)
FORWARD(cuCtxPushCurrent_v2)
FORWARD(cuCtxGetDevice)
FORWARD(cuCtxSynchronize)
FORWARD(cuMemAlloc_v2)
FORWARD(cuMemcpyDtoH_v2)
