/* Stands where CUDA's runtime does, a few frames above the driver. */
#include <cuda.h>

#define CALLS(outer, inner)                              \
  __attribute__((noinline)) int outer(CUdeviceptr* at) { \
    const volatile int result = inner;                   \
    return result;                                       \
  }

CALLS(allocate_and_free, cuMemAlloc(at, 512) || cuMemFree(*at))
CALLS(allocate_in_context, allocate_and_free(at))
CALLS(allocate_deeply, allocate_in_context(at))
