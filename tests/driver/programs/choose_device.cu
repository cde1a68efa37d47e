// Visits every device, as libraries do to see what is there. With an argument it uses the last;
// with two, its child does.
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

int main(int arguments, char**) {
  int count = 0;
  int device = -1;
  int error = cudaGetDeviceCount(&count);
  for (int each = 0; each < count; ++each) error |= cudaSetDevice(each);
  error |= cudaGetDevice(&device);
  if (arguments > 2 && fork() != 0) return wait(nullptr) < 0;
  if (arguments > 1) {
    void* memory = nullptr;
    error |= cudaMalloc(&memory, 4) | cudaGetDevice(&device);
  }
  std::printf("[%d, %d, %d]\n", error, count, device);
}
