// Many threads in the preloaded library at once, for the sanitizers. Exits 1 on a wrong result.
#include <cuda.h>

#include <array>
#include <atomic>
#include <guard/guard.hpp>
#include <random>
#include <thread>
#include <vector>

namespace {

constexpr size_t limit = 64 << 20;
std::atomic<int> wrong{0};

void expect(CUresult result, CUresult expected = CUDA_SUCCESS) { wrong += result != expected; }

void work(int seed) {
  std::minstd_rand random(seed + 1);
  CUcontext context = nullptr;
  expect(cuDevicePrimaryCtxRetain(&context, seed % 2));
  expect(cuCtxSetCurrent(context));
  for (int turn = 0; turn < 300; ++turn) {
    CUdeviceptr address = 0;
    if (cuMemAlloc(&address, 4 + random() % (limit / 2)) != CUDA_SUCCESS) continue;
    int value = 0;
    expect(cuMemcpyHtoD(address, &turn, sizeof turn));
    {
      const guard::TransferScope scope(GUARD_DISALLOW);
      expect(cuMemcpyDtoH(&value, address, sizeof value), CUDA_ERROR_NOT_PERMITTED);
    }
    expect(cuMemcpyDtoH(&value, address, sizeof value));
    wrong += value != turn;
    expect(cuMemFree(address));
  }
}

}  // namespace

int main() {
  expect(cuInit(0));
  std::array<std::thread, 8> threads;
  for (int seed = 0; std::thread & thread : threads) thread = std::thread(work, seed++);
  for (std::thread& thread : threads) thread.join();

  work(0);
  CUdeviceptr address = 0;
  expect(cuMemAlloc(&address, limit));
  expect(cuMemAlloc(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
  return wrong == 0 ? 0 : 1;
}
