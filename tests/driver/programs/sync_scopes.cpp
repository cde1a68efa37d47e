// Prints what a wait returns in each kind of scope.
#include <cuda.h>

#include <cstdio>
#include <thread>

#include "guard/guard.hpp"

struct WaitsAtItsEnd {
  ~WaitsAtItsEnd() { std::printf("%d ", cuCtxSynchronize()); }
};

int main(int count, char** /*arguments*/) {
  CUcontext context = nullptr;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 9;
  const auto wait = [&] {
    cuCtxSetCurrent(context);
    std::printf("%d ", cuCtxSynchronize());
  };
  {
    const guard::SyncScope strict(GUARD_DISALLOW);
    wait();
    std::thread(wait).join();
    {
      const guard::SyncScope known(GUARD_ALLOW);
      wait();
    }
    wait();
    if (count > 1) WaitsAtItsEnd();
  }
  wait();
}
