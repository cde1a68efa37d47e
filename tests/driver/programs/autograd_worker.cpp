// Stands in for PyTorch's autograd engine: a thread that downloads for another, which waits.
#include <cuda.h>

#include <thread>

namespace {

// NOLINTNEXTLINE(misc-no-recursion)
int download_from(int depth, CUdeviceptr address, int (*hook)(int)) {
  int value = 0;
  if (depth == 0) return hook != nullptr ? hook(0) : cuMemcpyDtoH(&value, address, sizeof value);
  const volatile int result = download_from(depth - 1, address, hook);
  return result;
}

}  // namespace

namespace torch::autograd {

struct Engine {
  CUcontext context;
  CUdeviceptr address;
  int (*hook)(int);
  int* depths;
  int count;

  void thread_init() const;
};

// Replaces each depth with the result of a download from that deep.
void Engine::thread_init() const {
  cuCtxSetCurrent(context);
  for (int at = 0; at < count; ++at) depths[at] = download_from(depths[at], address, hook);
}

}  // namespace torch::autograd

// With a hook, that makes the download.
extern "C" void run_pass(CUcontext context, CUdeviceptr address, int (*hook)(int), int* depths,
                         int count) {
  const torch::autograd::Engine engine{context, address, hook, depths, count};
  std::thread(&torch::autograd::Engine::thread_init, &engine).join();
}
