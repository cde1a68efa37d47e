// Prints what NVIDIA's runtime says when it is asked for devices.
#include <cuda_runtime.h>

#include <cstdio>

void asks_for_devices() {
  int count = 0;
  std::printf("\"%s\"\n", cudaGetErrorName(cudaGetDeviceCount(&count)));
}

int main() { asks_for_devices(); }
