/* Another tool's wrapper of dlsym. With -DCHAINS it calls the next one, and otherwise glibc's. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>

typedef void* (*Dlsym)(void*, const char*);

void* dlsym(void* handle, const char* name) {
  Dlsym next = (Dlsym)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#ifdef CHAINS
  next = (Dlsym)next(RTLD_NEXT, "dlsym");
#endif
  return next(handle, name);
}
