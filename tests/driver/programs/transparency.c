/* Prints the result, errno and dlerror() after good and bad calls. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static void print(const char* call, long result) {
  const int error = errno;
  const char* message = dlerror();
  printf("%s = %ld, errno %d, dlerror %s\n", call, result, error, message ? message : "none");
}

/* Each call starts with an errno and a dlerror() that the program has yet to read. */
#define TRY(call) \
  (dlsym(RTLD_DEFAULT, "no_such_function"), errno = EDOM, print(#call, (long)(call)))

static CUdeviceptr address;
static char bytes[64];

static void at_exit(void) {
  TRY(cuMemcpyDtoH(bytes, address, sizeof bytes));
  TRY(cuMemFree(address));
}

int main(void) {
  CUcontext context = NULL;
  CUdeviceptr other = 0;
  size_t free_bytes = 0;
  size_t total = 0;
  void* function = NULL;

  TRY(dlsym(RTLD_DEFAULT, "cuInit") != NULL);
  TRY(dlsym(RTLD_DEFAULT, "cuNoSuchFunction"));
  TRY(dlsym(RTLD_NEXT, "cuNoSuchFunction"));
  TRY(dlsym(RTLD_NEXT, "no_such_function"));
  TRY(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v9"));
  TRY(dlclose(dlopen("libm.so.6", RTLD_NOW)));

  TRY(cuMemAlloc(&address, 64));
  TRY(cuDevicePrimaryCtxRetain(&context, 0));
  TRY(cuMemcpyHtoD(1, bytes, 1));
  TRY(cuInit(7));
  TRY(cuInit(0));
  TRY(cuGetProcAddress("cuNoSuchFunction", &function, 12000, 0, NULL));
  TRY(cuGetProcAddress("", &function, 12000, 0, NULL));
  TRY(cuMemAlloc(&address, 64));
  TRY(cuDevicePrimaryCtxRetain(&context, 999));
  TRY(cuDevicePrimaryCtxRetain(&context, -1));
  TRY(cuDevicePrimaryCtxRetain(NULL, 0));
  TRY(cuDevicePrimaryCtxRetain(&context, 0));
  TRY(cuCtxSetCurrent(context));

  TRY(cuMemAlloc(NULL, 64));
  TRY(cuMemAlloc(&other, 0));
  TRY(cuMemAlloc(&other, (size_t)-1));
  TRY(cuMemAlloc(&other, 64 << 20));
  TRY(cuMemAlloc(&address, sizeof bytes));
  TRY(cuMemGetInfo(&free_bytes, &total));
  TRY(total);
  TRY(cuMemcpyHtoD(address, bytes, sizeof bytes));
  TRY(cuMemcpyHtoD(address, bytes, 0));
  TRY(cuMemcpyDtoH(bytes, 4096, sizeof bytes));
  TRY(cuMemcpy2D(NULL));
  TRY(cuMemFree(4096));
  TRY(cuMemFree(0));
  TRY(getenv("CUDA_VISIBLE_DEVICES") != NULL);
  return atexit(at_exit);
}
