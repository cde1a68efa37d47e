// A profiler as CUDA_INJECTION64_PATH names one. The driver calls it from inside cuInit, and CUPTI
// then calls the driver.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { driver_api = 1, resources = 3, concurrent_kernels = 10 };

static void on_callback(void) {}

int InitializeInjection(void) {
  void* cupti = dlopen(getenv("CUPTI_LIBRARY"), RTLD_NOW);
  int (*subscribe)(void**, void (*)(void), void*) = dlsym(cupti, "cuptiSubscribe");
  int (*enable_domain)(unsigned, void*, int) = dlsym(cupti, "cuptiEnableDomain");
  int (*enable_activity)(int) = dlsym(cupti, "cuptiActivityEnable");
  void* subscriber = NULL;
  const int result = subscribe(&subscriber, on_callback, NULL);
  enable_domain(1, subscriber, driver_api);
  enable_domain(1, subscriber, resources);
  enable_activity(concurrent_kernels);
  fprintf(stderr, "injected CUPTI: %d\n", result);
  return 1;
}
