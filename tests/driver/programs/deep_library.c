/* Reaches the driver by linking and by dlsym, and opens its own neighbours. */
#include <cuda.h>
#include <dlfcn.h>

typedef CUresult (*Init)(unsigned);

static Init look_up(void) { return (Init)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"); }

int linked(void) { return cuInit(0); }
int by_dlsym(void) { return look_up()(0); }

/* The host has a function of this name too. */
int getppid(void) { return -7; }
int binds_deeply(void) { return getppid() == -7; }

int opens(const char* path, int flags) { return dlopen(path, flags) != NULL; }

#ifdef EAGER
Init kept;
__attribute__((constructor)) static void on_load(void) { EAGER; }
#endif
