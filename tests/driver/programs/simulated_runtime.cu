// A kernel, a device variable, and a function that the stand-in runtime lacks.
#include <cstdio>

__constant__ int setting;

__global__ void kernel() {}

// The program's own, although it is named like the runtime's.
extern "C" int cudaOwnFunction() { return 5; }

int main() {
  kernel<<<1, 1>>>();
  const int launch = cudaDeviceSynchronize();
  const int written = 7;
  int read = 0;
  cudaMemcpyToSymbol(setting, &written, sizeof written);
  cudaMemcpyFromSymbol(&read, setting, sizeof read);
  const int first = cudaGraphicsUnregisterResource(nullptr);
  const int second = cudaGraphicsUnregisterResource(nullptr);
  std::printf("{\"launch\": %d, \"symbol\": %d, \"own\": %d, \"lacking\": [%d, %d]}\n", launch,
              read, cudaOwnFunction(), first, second);
}
