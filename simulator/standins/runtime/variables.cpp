// Variables declared __device__ or __constant__. Each gets an allocation on its first use on a
// device, and starts as zeros whatever its initialiser says.
#include <map>
#include <mutex>

#include "common/call.h"

using namespace standin;

namespace {

struct Variable {
  size_t size;
  std::map<int, CUdeviceptr> by_device;
};

constinit std::mutex variables_lock;

// By the address of the host's twin. Libraries register theirs before static lifetimes begin.
std::map<const void*, Variable>& variables() {
  static auto* const registered = new std::map<const void*, Variable>;
  return *registered;
}

void* locate(const void* symbol, size_t offset, size_t bytes) {
  const std::lock_guard one_allocation(variables_lock);
  const auto found = variables().find(symbol);
  require(found != variables().end(), cudaErrorInvalidSymbol);
  Variable& variable = found->second;
  require(offset <= variable.size && bytes <= variable.size - offset);
  CUdeviceptr& start = variable.by_device[current_device()];
  if (start == 0) DRIVER(cuMemAlloc)(&start, variable.size);
  return reinterpret_cast<void*>(start + offset);
}

template <typename Copy>
cudaError_t copy_with(const void* symbol, size_t offset, size_t bytes, Copy copy) {
  void* located = nullptr;
  const cudaError_t result = with_context([&] { located = locate(symbol, offset, bytes); });
  return result != cudaSuccess ? result : copy(located);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] void __cudaRegisterVar(void*, const void* symbol, char*,
                                                                 const char*, int, size_t size) {
  const std::lock_guard one_change(variables_lock);
  variables().insert_or_assign(symbol, Variable{size, {}});
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return with_context([&] {
    require(pointer != nullptr);
    *pointer = locate(symbol, 0, 0);
  });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* source, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return copy_with(symbol, offset, bytes,
                   [&](void* target) { return cudaMemcpy(target, source, bytes, kind); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* source, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_with(symbol, offset, bytes, [&](void* target) {
    return cudaMemcpyAsync(target, source, bytes, kind, stream);
  });
}

cudaError_t cudaMemcpyFromSymbol(void* target, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return copy_with(symbol, offset, bytes,
                   [&](void* source) { return cudaMemcpy(target, source, bytes, kind); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* target, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_with(symbol, offset, bytes, [&](void* source) {
    return cudaMemcpyAsync(target, source, bytes, kind, stream);
  });
}
