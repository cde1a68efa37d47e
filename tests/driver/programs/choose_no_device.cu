// Allocates with no device chosen, then on device 1. Prints each result and the device after it.
#include <cuda_runtime.h>

#include <cstdio>

int main() {
  std::printf("[");
  for (int turn = 0; turn < 2; ++turn) {
    void* memory = nullptr;
    int device = -1;
    if (turn == 1) cudaSetDevice(1);
    const int result = cudaMalloc(&memory, 4);
    cudaGetDevice(&device);
    std::printf("%d, %d%s", result, device, turn == 0 ? ", " : "]\n");
  }
}
