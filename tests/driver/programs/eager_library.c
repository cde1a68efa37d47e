/* A library that starts CUDA from its constructor. */
#include <cuda.h>

int eager_result = -1;

__attribute__((constructor)) static void start_eagerly(void) { eager_result = cuInit(0); }
