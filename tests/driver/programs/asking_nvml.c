// Gets the driver's version as NVIDIA's NVML does. The test gives it that library's name.
#include <dlfcn.h>

int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  int (*ask)(int*) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDriverGetVersion");
  return ask(version);
}
