/* Launches once, then 1,000 times more in the function that callgrind is told to count. */
#include <cuda.h>

static CUfunction kernel;

static int launch(void) { return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL); }

__attribute__((noinline)) int counted(void) {
  int error = 0;
  for (int turn = 0; turn < 1000; ++turn) error |= launch();
  return error;
}

int main(void) {
  const char* source =
      ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }";
  CUcontext context = NULL;
  CUmodule module = NULL;
  return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
         cuModuleLoadData(&module, source) || cuModuleGetFunction(&kernel, module, "k") ||
         launch() || counted();
}
