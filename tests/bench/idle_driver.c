/* A driver that does nothing, so that a benchmark sees only what the guard adds. Each `bare_` name
 * is the same function under a name that the guard leaves alone. */
#include <cuda.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define BARE(name) extern __typeof__(name) bare_##name __attribute__((alias(#name)))

CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void** in,
                        void** extra) {
  return CUDA_SUCCESS;
}
BARE(cuLaunchKernel);

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return CUDA_SUCCESS;
}
BARE(cuMemcpyDtoHAsync_v2);

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  static CUdeviceptr regions;
  static __thread CUdeviceptr last __attribute__((tls_model("initial-exec")));
  if (last == 0) last = __atomic_add_fetch(&regions, 1ULL << 48, __ATOMIC_RELAXED);
  *address = last += 512;
  return CUDA_SUCCESS;
}
BARE(cuMemAlloc_v2);

CUresult cuMemFree_v2(CUdeviceptr address) { return CUDA_SUCCESS; }
BARE(cuMemFree_v2);

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = (CUcontext)1;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
  *function =
      strcmp(name, "cuLaunchKernel") == 0 ? (void*)cuLaunchKernel : (void*)cuMemcpyDtoHAsync;
  return CUDA_SUCCESS;
}
