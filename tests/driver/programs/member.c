/* A member of a memory group. It answers each line of input, a number of MiB to allocate or 0 to
 * free all, with the result and the free MiB. With an argument it allocates and frees for ever. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char** arguments) {
  CUcontext context = NULL;
  CUdeviceptr addresses[16];
  int held = 0;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;

  for (size_t mebibytes = 0; scanf("%zu", &mebibytes) == 1 && held < 16;) {
    size_t free_bytes = 0;
    size_t total = 0;
    const CUresult result =
        mebibytes ? cuMemAlloc(&addresses[held], mebibytes << 20) : CUDA_SUCCESS;
    held += mebibytes && result == CUDA_SUCCESS;
    while (mebibytes == 0 && held > 0) cuMemFree(addresses[--held]);
    cuMemGetInfo(&free_bytes, &total);
    printf("%d %zu\n", result, free_bytes >> 20);
    fflush(stdout);
  }
  if (count == 1) return 0;
  for (;;) {
    if (cuMemAlloc(addresses, (size_t)atoi(arguments[1]) << 20) == CUDA_SUCCESS)
      cuMemFree(*addresses);
  }
}
