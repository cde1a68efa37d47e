/* A driver from the future, with a copy that this build has never heard of. */
#include <stdint.h>

int cuInit(unsigned flags) { return (int)flags; }

int cuMemcpyTeleport(int a, int b, int c, int d, int e, int f, int g, double h) {
  return a + b + c + d + e + f + g + (int)h;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags) {
  *function = (void*)cuMemcpyTeleport;
  return name == 0 || version == 0 || flags != 0;
}
