// Calls through the preloaded guard, each beside the bare call. ratios.py runs this.
#include <benchmark/benchmark.h>
#include <cuda.h>
#include <dlfcn.h>

extern "C" decltype(cuLaunchKernel) bare_cuLaunchKernel;
extern "C" decltype(cuMemcpyDtoHAsync) bare_cuMemcpyDtoHAsync_v2;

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
#define BY_EVERY_ROUTE(call, symbol, name)                                          \
  BENCHMARK_CAPTURE(call, bare_linked, LINKED(bare_##symbol));                      \
  BENCHMARK_CAPTURE(call, linked, LINKED(symbol));                                  \
  BENCHMARK_CAPTURE(call, bare_pointer, by_dlsym(&bare_##symbol, "bare_" #symbol)); \
  BENCHMARK_CAPTURE(call, dlsym, by_dlsym(&bare_##symbol, #symbol));                \
  BENCHMARK_CAPTURE(call, lookup, by_lookup(&bare_##symbol, name))

BY_EVERY_ROUTE(launch, cuLaunchKernel, "cuLaunchKernel");
BY_EVERY_ROUTE(copy, cuMemcpyDtoHAsync_v2, "cuMemcpyDtoHAsync");

}  // namespace

BENCHMARK_MAIN();
