// Stands in front of NVRTC, and makes it compile an empty kernel of the same name. The simulator
// runs no kernel, and PyTorch's own take NVRTC a second each.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifndef REAL_NVRTC
#define REAL_NVRTC "the path that the test gives"
#endif

typedef int Create(void*, const char*, const char*, int, const char**, const char**);

int nvrtcCreateProgram(void* program, const char* source, const char* name, int count,
                       const char** headers, const char** header_names) {
  Create* create = (Create*)dlsym(dlopen(REAL_NVRTC, RTLD_LAZY), __func__);
  char kernel[256];
  char empty[512];
  const char* declaration = strstr(source, "__global__");
  if (declaration != NULL && sscanf(declaration, "__global__ void %255[^( ]", kernel) == 1) {
    snprintf(empty, sizeof empty, "extern \"C\" __global__ void %s() {}", kernel);
    source = empty;
  }
  return create(program, source, name, count, headers, header_names);
}
