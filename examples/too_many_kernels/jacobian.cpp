// Two ways to fill a Jacobian: a kernel for each entry, or one for all.
//   c++ -O1 -fno-inline jacobian.cpp -lcuda -o jacobian
//   cudaguard run --storm=log -- ./jacobian slow
//   cudaguard run --budget=launches=100 -- ./jacobian fast
#include <cuda.h>

#include <string>

constexpr int size = 100;
constexpr const char* source =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry derive() { ret; }\n";

int slow_jacobian(CUfunction derive) {
  int error = 0;
  for (int entry = 0; entry < size * size; ++entry) {
    error |= cuLaunchKernel(derive, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  }
  return error;
}

int fast_jacobian(CUfunction derive) {
  return cuLaunchKernel(derive, size, 1, 1, size, 1, 1, 0, nullptr, nullptr, nullptr);
}

int main(int count, char** arguments) {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction derive = nullptr;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
      cuModuleLoadData(&module, source) || cuModuleGetFunction(&derive, module, "derive")) {
    return 2;
  }
  const bool is_slow = count > 1 && std::string(arguments[1]) == "slow";
  return is_slow ? slow_jacobian(derive) : fast_jacobian(derive);
}
