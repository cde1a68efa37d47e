/* Another tool's wrapper of dlsym. With -DCHAINS it calls the next one, and otherwise glibc's. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>

#ifdef __aarch64__
#define OLDEST "GLIBC_2.17"
#else
#define OLDEST "GLIBC_2.2.5"
#endif

typedef void* (*Dlsym)(void*, const char*);

void* dlsym(void* handle, const char* name) {
  Dlsym next = (Dlsym)dlvsym(RTLD_NEXT, "dlsym", OLDEST);
#ifdef CHAINS
  next = (Dlsym)next(RTLD_NEXT, "dlsym");
#endif
  return next(handle, name);
}
