/* Reaches the driver by the route that its argument names, and prints what cuInit and then two
 * allocations of 48 MiB returned. Each function is fetched twice. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#undef cuGetProcAddress
CUresult cuGetProcAddress(const char*, void**, int, cuuint64_t);

static void* find(const char* route, const char* symbol, const char* name, void* linked) {
  void* found = linked;
  if (strcmp(route, "handle") == 0) found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
  if (strcmp(route, "program") == 0) found = dlsym(dlopen(NULL, RTLD_NOW), symbol);
  if (strcmp(route, "default") == 0) found = dlsym(RTLD_DEFAULT, symbol);
  if (strcmp(route, "next") == 0) found = dlsym(RTLD_NEXT, symbol);
  if (strcmp(route, "lookup") == 0) cuGetProcAddress(name, &found, 11030, 0);
  if (strcmp(route, "lookup_v2") == 0) cuGetProcAddress_v2(name, &found, 12000, 0, NULL);
  if (strcmp(route, "looked_up_lookup") == 0) {
    cuGetProcAddress_v2("cuGetProcAddress", &found, 12000, 0, NULL);
    ((__typeof__(&cuGetProcAddress_v2))found)(name, &found, 12000, 0, NULL);
  }
  return found;
}

int starts_cuda(const char* route) {
  const CUresult result = ((__typeof__(&cuInit))find(route, "cuInit", "cuInit", cuInit))(0);
  printf("[%d", result);
  return result == CUDA_SUCCESS;
}

int main(int count, char** arguments) {
  const char* route = arguments[count - 1];
  if (starts_cuda(route)) {
    CUcontext context = NULL;
    CUdeviceptr address = 0;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    for (int time = 0; time < 2; ++time) {
      __typeof__(&cuMemAlloc) allocate = find(route, "cuMemAlloc_v2", "cuMemAlloc", cuMemAlloc);
      printf(", %d", allocate(&address, 48 << 20));
    }
  }
  puts("]");
  return 0;
}
