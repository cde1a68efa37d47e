// Calls through the preloaded guard, each beside the bare call. call_costs.py runs this.
#include <benchmark/benchmark.h>
#include <cuda.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <malloc.h>

#include <array>
#include <mutex>
#include <thread>
#include <unordered_map>

extern "C" decltype(cuLaunchKernel) bare_cuLaunchKernel;
extern "C" decltype(cuMemcpyDtoHAsync) bare_cuMemcpyDtoHAsync_v2;
extern "C" decltype(cuMemAlloc) bare_cuMemAlloc_v2;
extern "C" decltype(cuMemFree) bare_cuMemFree_v2;

namespace {

template <typename Launch>
void launch(benchmark::State& state, Launch function) {
  for ([[maybe_unused]] auto turn : state) {
    function(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  }
}

template <typename Copy>
void copy(benchmark::State& state, Copy function) {
  int value = 0;
  for ([[maybe_unused]] auto turn : state) function(&value, 512, sizeof value, nullptr);
}

template <typename Pointer>
Pointer by_dlsym(Pointer /*type*/, const char* symbol) {
  return reinterpret_cast<Pointer>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol));
}

template <typename Pointer>
Pointer by_lookup(Pointer /*type*/, const char* name) {
  void* function = nullptr;
  cuGetProcAddress(name, &function, CUDA_VERSION, 0, nullptr);
  return reinterpret_cast<Pointer>(function);
}

#define LINKED(function) [](auto... arguments) { return function(arguments...); }
#define ALONE_AND_ON_ALL_CORES(...) BENCHMARK_CAPTURE(__VA_ARGS__)->Threads(1)->ThreadPerCpu()
#define BY_EVERY_ROUTE(call, symbol, name)                                               \
  ALONE_AND_ON_ALL_CORES(call, bare_linked, LINKED(bare_##symbol));                      \
  ALONE_AND_ON_ALL_CORES(call, linked, LINKED(symbol));                                  \
  ALONE_AND_ON_ALL_CORES(call, bare_pointer, by_dlsym(&bare_##symbol, "bare_" #symbol)); \
  ALONE_AND_ON_ALL_CORES(call, dlsym, by_dlsym(&bare_##symbol, #symbol));                \
  ALONE_AND_ON_ALL_CORES(call, lookup, by_lookup(&bare_##symbol, name))

BY_EVERY_ROUTE(launch, cuLaunchKernel, "cuLaunchKernel");
BY_EVERY_ROUTE(copy, cuMemcpyDtoHAsync_v2, "cuMemcpyDtoHAsync");

// With the benchmark's own frames, the call is 20 deep.
template <int depth, typename Action>
[[gnu::noinline]] void deep(benchmark::State& state, Action action) {
  if constexpr (depth > 1) {
    deep<depth - 1>(state, action);
  } else {
    std::array<void*, 64> frames{};
    state.counters["frames"] = backtrace(frames.data(), frames.size());
    for ([[maybe_unused]] auto turn : state) action(frames);
  }
  benchmark::ClobberMemory();
}

void repeat(benchmark::State& state, bool is_logged) {
  constexpr int depth = 12;
  if (is_logged)
    return deep<depth>(state, [](auto& room) { cuMemcpyDtoHAsync(&room, 512, 4, nullptr); });
  deep<depth>(state, [](auto& frames) { backtrace(frames.data(), frames.size()); });
}
BENCHMARK_CAPTURE(repeat, logged, true);
BENCHMARK_CAPTURE(repeat, backtrace, false);

void repeat_allocation(benchmark::State& state) {
  deep<12>(state, [](auto& /*room*/) {
    CUdeviceptr address = 0;
    cuMemAlloc(&address, 512);
    cuMemFree(address);
  });
}
BENCHMARK(repeat_allocation);

void look_up(benchmark::State& state, decltype(&dlsym) function) {
  void* library = dlopen("libc.so.6", RTLD_NOW);
  for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(function(library, "getpid"));
}
BENCHMARK_CAPTURE(look_up, guarded, dlsym);
BENCHMARK_CAPTURE(look_up, bare,
                  reinterpret_cast<decltype(&dlsym)>(dlsym(dlopen("libc.so.6", RTLD_NOW),
                                                           "dlsym")));

// What the guard's ledger is compared with.
class SimpleLedger {
 public:
  CUresult allocate(CUdeviceptr* address, size_t bytes) {
    const CUresult result = bare_cuMemAlloc_v2(address, bytes);
    const std::lock_guard lock(mutex_);
    sizes_.emplace(*address, bytes);
    held_ += bytes;
    return result;
  }

  CUresult free(CUdeviceptr address) {
    {
      const std::lock_guard lock(mutex_);
      held_ -= sizes_.extract(address).mapped();
    }
    return bare_cuMemFree_v2(address);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<CUdeviceptr, size_t> sizes_;
  size_t held_ = 0;
} simple;

size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

// Allocates and frees beside as many live allocations as the argument says.
template <typename Allocate, typename Free>
void pair(benchmark::State& state, Allocate allocate, Free free) {
  // A CUDA process has threads, and without one glibc's locks take a short cut.
  std::thread([] {}).join();
  std::vector<CUdeviceptr> live(state.range());
  const auto before = static_cast<double>(heap_bytes());
  for (CUdeviceptr& address : live) allocate(&address, 512);
  state.counters["bytes"] =
      (static_cast<double>(heap_bytes()) - before) / static_cast<double>(live.size());
  for ([[maybe_unused]] auto turn : state) {
    CUdeviceptr address = 0;
    allocate(&address, 512);
    free(address);
  }
  for (const CUdeviceptr address : live) free(address);
}

#define PAIR(name, allocate, free)                                                      \
  BENCHMARK_CAPTURE(pair, name, LINKED(allocate), LINKED(free))->Arg(10)->Arg(100'000); \
  BENCHMARK_CAPTURE(pair, name, LINKED(allocate), LINKED(free))->Arg(10)->Threads(2)

PAIR(bare, bare_cuMemAlloc_v2, bare_cuMemFree_v2);
PAIR(simple, simple.allocate, simple.free);
PAIR(guarded, cuMemAlloc, cuMemFree);

}  // namespace

BENCHMARK_MAIN();
