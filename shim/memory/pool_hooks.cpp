#include "shim/memory/pool_hooks.hpp"

#include "shim/process/devices.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/transfers/places.hpp"

namespace guard::hooks {
namespace {

CUresult draw(Call& call, Pool& pool, CUdeviceptr* address, size_t bytes) {
  const auto undo = [&] {
    GUARD_REAL(cuMemFreeAsync, *address, call.stream());
    *address = 0;
  };
  const CUresult result = pool.draw({call.name(), bytes, std::ref(call), undo});
  if (result == CUDA_SUCCESS) record_pooled(*address, bytes, pool);
  return result;
}

// A captured allocation is its graph's.
bool allocates_now(const Call& call, const CUdeviceptr* address) {
  return address != nullptr && !driver::is_capturing(call.stream());
}

}  // namespace

CUresult allocate_in_order(Call& call, CUdeviceptr* address, size_t bytes) {
  if (const CUresult result = settle(call.name()); result != CUDA_SUCCESS) return result;
  const auto device =
      allocates_now(call, address) ? driver::device_of(call.stream()) : std::nullopt;
  CUmemoryPool pool = device && is_tracked(*device) ? driver::current_pool(*device) : nullptr;
  return pool != nullptr ? draw(call, *note_pool(pool, *device), address, bytes) : call();
}

CUresult allocate_from_pool(Call& call, CUdeviceptr* address, size_t bytes, CUmemoryPool handle) {
  const auto pool = allocates_now(call, address) ? find_pool(handle) : nullptr;
  return pool ? draw(call, *pool, address, bytes) : call();
}

CUresult create_pool(Call& call, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  const auto device = properties != nullptr
                          ? limited_device(properties->location, properties->allocType)
                          : std::nullopt;
  return device ? get_device_pool(call, pool, *device) : call();
}

CUresult get_pool_at(Call& call, CUmemoryPool* pool, CUmemLocation* location,
                     CUmemAllocationType type) {
  const auto device = location != nullptr ? limited_device(*location, type) : std::nullopt;
  return device ? get_device_pool(call, pool, *device) : call();
}

CUresult get_device_pool(Call& call, CUmemoryPool* pool, CUdevice device) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS && is_tracked(device)) note_pool(*pool, device);
  return result;
}

CUresult shrink_pool(Call& call) {
  const CUresult result = call();
  refresh_pools();
  return result;
}

CUresult shrink_graph_memory(Call& call, CUdevice device) {
  if (!is_tracked(device) || !driver::has_device(device)) return call();
  CUresult result = CUDA_SUCCESS;
  note_pool(nullptr, device)->shrink([&] { result = call(); });
  return result;
}

}  // namespace guard::hooks
