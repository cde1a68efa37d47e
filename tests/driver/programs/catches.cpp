// Throws and catches after a CUDA call. Exits 0 if it caught what it threw.
#include <cuda.h>

#include <stdexcept>

int main() {
  try {
    cuInit(0);
    throw std::runtime_error("thrown");
  } catch (const std::runtime_error& error) {
    return error.what()[0] == 't' ? 0 : 1;
  }
}
