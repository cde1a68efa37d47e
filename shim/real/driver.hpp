// The real driver: finding it, and calling it for the guard's own purposes.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "shim/host/modules.hpp"
#include "shim/real/cuda_api.hpp"
#include "shim/real/functions.hpp"

namespace guard::driver {

bool is_driver(const Module& module);
std::optional<Module> loaded_module();

// Looks up all functions if the program has loaded a driver. The guard never loads one.
bool bind();
void unbind();

extern std::array<std::atomic<void*>, function_count> addresses;

// Null if no driver is bound or it lacks the function.
inline void* address_of(Function function) {
  return addresses[static_cast<size_t>(function)].load(std::memory_order_relaxed);
}

template <typename Pointer, typename... Arguments>
CUresult call(Function function, Arguments... arguments) {
  const auto real = reinterpret_cast<Pointer>(address_of(function));
  return real != nullptr ? real(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
}

#define GUARD_DRIVER(name, ...) \
  ::guard::driver::call<decltype(&::name)>(::guard::Function::of_##name, __VA_ARGS__)

// Questions that never start the driver or create a context. Each is empty if the driver refuses.
std::optional<int> current_device();
std::optional<int> device_of(CUcontext context);
std::optional<int> device_holding(CUdeviceptr pointer);  // empty for host memory
std::optional<bool> primary_context_active(CUdevice device);
std::optional<uint64_t> total_memory(CUdevice device);
std::optional<std::string> uuid_of(CUdevice device);
std::optional<int> version();

}  // namespace guard::driver
