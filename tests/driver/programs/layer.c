/* One of several libraries that define the same names, each with its own NUMBER. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>

#ifndef NUMBER
#define NUMBER 0
#endif

int cudnnGetVersion(void) { return NUMBER; }
int cuLayerNumber(void) { return NUMBER; }
int layer_number(void) { return NUMBER; }

static int call(void* function) { return function ? ((int (*)(void))function)() : -1; }

int ask_next(const char* name) { return call(dlsym(RTLD_NEXT, name)); }
int ask_default(const char* name) { return call(dlsym(RTLD_DEFAULT, name)); }
int ask_backend(const char* path, const char* name) {
  return call(dlsym(dlopen(path, RTLD_NOW), name));
}
