/* Another tool's preload, which wraps cuInit and cuMemAlloc_v2. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

CUresult cuInit(unsigned flags) {
  fputs("the other tool saw cuInit\n", stderr);
  return ((__typeof__(&cuInit))dlsym(RTLD_NEXT, "cuInit"))(flags);
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return ((__typeof__(&cuMemAlloc_v2))dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(address, bytes);
}
