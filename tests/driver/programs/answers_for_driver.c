// A preload that answers for the driver as Nsight Compute's does: a program that opens the driver
// gets this library, which it finds as the one that defines dlopen.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void* driver;

void* dlopen(const char* path, int flags) {
  void* (*next)(const char*, int) = dlsym(RTLD_NEXT, "dlopen");
  if (path == NULL || strcmp(path, "libcuda.so.1") != 0) return next(path, flags);
  driver = next(path, flags);
  Dl_info self;
  dladdr(dlsym(RTLD_DEFAULT, "dlopen"), &self);
  return next(self.dli_fname, flags);
}

int cuInit(unsigned flags) {
  fputs("the tool saw cuInit\n", stderr);
  return ((int (*)(unsigned))dlsym(driver, "cuInit"))(flags);
}
