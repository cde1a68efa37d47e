/* A library with functions of its own that have CUDA's names. Each answers NUMBER. */
#include <stddef.h>

#ifndef NUMBER
#define NUMBER 0
#endif

int cuDeviceGetCount(int* count) { return *count = NUMBER, 0; }
int cudaGetDeviceCount(int* count) { return *count = NUMBER, 0; }
int nvmlDeviceGetCount_v2(int* count) { return *count = NUMBER, 0; }
__attribute__((weak)) int cuCtxSynchronize(void);

int (*const stored)(int*) = cuDeviceGetCount;
static int at_load;
__attribute__((constructor)) static void count_at_load(void) { cuDeviceGetCount(&at_load); }

void ask(int* answers) {
  cuDeviceGetCount(&answers[0]);
  cudaGetDeviceCount(&answers[1]);
  nvmlDeviceGetCount_v2(&answers[2]);
  (*(int (*const volatile*)(int*)) & stored)(&answers[3]);
  answers[4] = at_load;
  answers[5] = cuCtxSynchronize != NULL;
}
