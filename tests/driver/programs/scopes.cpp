// Copies inside the scopes of guard.hpp, and prints the results.
#include <cuda.h>

#include <cstdio>
#include <guard/guard.hpp>
#include <stdexcept>

namespace solver {

CUdeviceptr address;
int value;

template <typename T>
void fetch(T* to) {
  std::printf(", %d", cuMemcpyDtoH(to, address, sizeof(T)));
}

void send() { std::printf(", %d", cuMemcpyHtoD(address, &value, sizeof value)); }

}  // namespace solver

int main() {
  using namespace solver;
  CUcontext context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuMemAlloc(&address, sizeof value);

  std::printf("[%d", guard::active() ? 1 : 0);
  try {
    const guard::TransferScope no_downloads(GUARD_DISALLOW, GUARD_DEVICE_TO_HOST);
    fetch(&value);
    send();
    {
      const guard::ExplicitScope on_purpose;
      fetch(&value);
    }
    throw std::runtime_error("leaves the scope");
  } catch (const std::runtime_error&) {
    fetch(&value);
  }
  std::puts("]");
}
