/* A Python extension module that starts CUDA when it is imported. It needs no Python header. */
#include <cuda.h>

void* PyModuleDef_Init(void* definition);

void* PyInit_eager_extension(void) {
  static const void* definition[16];
  definition[0] = (void*)0x40000000; /* its reference count */
  definition[5] = "eager_extension";
  cuInit(0);
  return PyModuleDef_Init((void*)definition);
}
