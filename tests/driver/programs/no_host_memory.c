/* Uses up the host's memory, calls CUDA from a thousand sites, and prints how many calls failed.
 * With an argument, even its first call comes after that. */
#include <cuda.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TEN(x) x x x x x x x x x x

static int is_exhausted;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
/* NOLINTEND(bugprone-reserved-identifier) */

static void* refuse(void) { return errno = ENOMEM, NULL; }

void* malloc(size_t size) { return is_exhausted ? refuse() : __libc_malloc(size); }
void* calloc(size_t count, size_t size) {
  return is_exhausted ? refuse() : __libc_calloc(count, size);
}
void* realloc(void* old, size_t size) {
  return is_exhausted ? refuse() : __libc_realloc(old, size);
}
void* aligned_alloc(size_t to, size_t size) {
  return is_exhausted ? refuse() : __libc_memalign(to, size);
}

static int fetch_after_recovery(void) {
  int value = 0;
  return cuMemcpyDtoHAsync(&value, 512, sizeof value, NULL) != CUDA_SUCCESS;
}

int main(int count, char** arguments) {
  int failures = 0;
  int value = 0;
  CUdeviceptr address = 0;
  is_exhausted = count > 1;
  failures += cuInit(0) != CUDA_SUCCESS;
  is_exhausted = 1;
  TEN(TEN(TEN(failures += cuMemcpyDtoHAsync(&value, 512, sizeof value, NULL) != CUDA_SUCCESS;)))
  for (int turn = 0; turn < 100000; ++turn) {
    failures += cuMemAlloc(&address, 4) != CUDA_SUCCESS;
    failures += cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) != CUDA_SUCCESS;
  }
  is_exhausted = 0;
  printf("%d\n", failures + fetch_after_recovery());
  return 0;
}
