/* Loads the driver into variables that are named after its functions, as cuew does for Blender. */
#include <dlfcn.h>
#include <stddef.h>

int (*cuInit)(unsigned);
int (*cuDeviceGetCount)(int*);

int count_gpus(void) {
  int count = 0;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (cuInit != NULL) return -1;
  cuInit = dlsym(driver, "cuInit");
  cuDeviceGetCount = dlsym(driver, "cuDeviceGetCount");
  return cuInit(0) || cuDeviceGetCount(&count) ? 0 : count;
}
