// Makes three allocations under a budget that its argument gives, and prints what was used.
#include <cuda.h>

#include <guard/guard.hpp>
#include <string>

void allocate_thrice() {
  CUdeviceptr address = 0;
  for (int turn = 0; turn < 3; ++turn) cuMemAlloc(&address, 100);
}

int main(int /*count*/, char** arguments) {
  CUcontext context = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  const unsigned long before = guard_count(GUARD_ALLOCATIONS);
  allocate_thrice();
  const guard::Budget budget(GUARD_ALLOCATIONS, std::stoul(arguments[1]));
  allocate_thrice();
  std::printf("[%lu, %lu, %lu]\n", budget.used(GUARD_ALLOCATIONS), budget.used(GUARD_MEMORY),
              guard_count(GUARD_ALLOCATIONS) - before);
}
