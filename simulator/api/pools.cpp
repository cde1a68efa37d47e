// Stream-ordered allocation, and the pools that it draws on.
#include "model/pools.h"

#include "entry/implementations.h"
#include "model/call.h"
#include "model/graphs.h"
#include "model/memory.h"
#include "model/streams.h"

namespace cudasim::api {
namespace {

struct Choice {
  CUmemoryPool by_default = nullptr;
  CUmemoryPool current = nullptr;
};

Pool& pool_at(CUmemoryPool handle) {
  Pool& pool = *the<Pools>().at(handle);
  if (const auto device = pool.device()) report_held(*device);
  return pool;
}

CUmemoryPool add_pool(std::optional<CUdevice> device, size_t most = 0) {
  const auto pool = std::make_shared<Pool>(device, most);
  CUmemoryPool handle = the<Pools>().add(pool);
  the<LivingPools>()[handle] = pool;
  return handle;
}

Choice& choice_for(std::optional<CUdevice> device) {
  if (device) use_device(*device);
  Choice& choice = the<std::map<std::optional<CUdevice>, Choice>>()[device];
  if (choice.by_default == nullptr) {
    choice.by_default = add_pool(device);
    the<Pools>().at(choice.by_default)->is_default = true;
  }
  if (the<Pools>().find(choice.current) == nullptr) choice.current = choice.by_default;
  return choice;
}

std::optional<CUdevice> pool_device(const CUmemLocation& location, CUmemAllocationType type) {
  require(type != CU_MEM_ALLOCATION_TYPE_MANAGED, CUDA_ERROR_NOT_SUPPORTED);
  require(type == CU_MEM_ALLOCATION_TYPE_PINNED);
  return device_at(location);
}

void choose(std::optional<CUdevice> device, CUmemoryPool pool) {
  Choice& choice = choice_for(device);
  require(pool_at(pool).device() == device);
  choice.current = pool;
}

CUdeviceptr capture_allocation(Stream& stream, std::optional<CUdevice> device, size_t bytes) {
  if (!device) fail(CUDA_ERROR_NOT_SUPPORTED);
  CUDA_MEM_ALLOC_NODE_PARAMS parameters{};
  parameters.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  parameters.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  parameters.poolProps.location.id = *device;
  parameters.bytesize = bytes;
  const GraphAllocation allocation = plan_allocation(parameters);
  submit(stream, allocation);
  return allocation.parameters.dptr;
}

bool is_reuse_policy(CUmemPool_attribute attribute) {
  return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
         attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

uint64_t byte_count(const Pool& pool, CUmemPool_attribute attribute) {
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return pool.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: return pool.reserved();
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return pool.reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return pool.used();
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return pool.used_high;
    default: fail(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

void cuMemAllocFromPoolAsync(CUdeviceptr* pointer, size_t bytes, CUmemoryPool handle,
                             CUstream stream_handle) {
  call().line.bytes = bytes;
  Stream& stream = use_stream(stream_handle);
  Pool& pool = pool_at(handle);
  given(pointer) = 0;
  if (bytes == 0) return;
  if (stream.capture) {
    *pointer = capture_allocation(stream, pool.device(), bytes);
    return;
  }

  forbid_capture(stream);
  forbid_unsafe_call_during_capture();
  const std::optional<CUdevice> device = pool.device();
  auto [address, claim] = pool.claim(bytes, stream.id);
  Region region = device ? unplaced_region(Origin::kPool, *device, bytes)
                         : host_visible_region(Origin::kPool, stream.device, bytes);
  if (device) region.start = address;
  region.pool = handle;
  region.claim = std::move(claim);
  *pointer = add_region(std::move(region));
}

void cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  call().line.bytes = bytes;
  api::cuMemAllocFromPoolAsync(pointer, bytes, choice_for(use_stream(stream).device).current,
                               stream);
}

void cuMemFreeAsync(CUdeviceptr pointer, CUstream handle) {
  Stream& stream = use_stream(handle);
  report_held(stream.device);
  if (pointer == 0) return;
  if (stream.capture) return submit(stream, plan_free(pointer));

  forbid_capture(stream);
  const Region& region = region_starting_at(pointer);
  require(region.origin == Origin::kPool || region.origin == Origin::kGraph ||
          region.origin == Origin::kPlain);
  if (region.origin == Origin::kPool)
    the<LivingPools>().at(region.pool)->free_next_at(mark_of(stream));
  free_region(region);
}

void cuMemPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  require(handle != nullptr);
  const auto device = pool_device(given(properties).location, properties->allocType);
  *handle = add_pool(device, properties->maxSize);
}

void cuMemPoolDestroy(CUmemoryPool handle) {
  Pool& pool = pool_at(handle);
  require(!pool.is_default);
  pool.release_threshold = 0;
  pool.trim_to(0);
  the<Pools>().remove(handle);
}

void cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  forbid_unsafe_call_during_capture();
  pool_at(pool).trim_to(keep);
}

void cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  forbid_unsafe_call_during_capture();
  Pool& pool = pool_at(handle);
  if (is_reuse_policy(attribute)) {
    given(static_cast<int*>(value)) = pool.reuse_policies.emplace(attribute, 1).first->second;
  } else {
    given(static_cast<cuuint64_t*>(value)) = byte_count(pool, attribute);
  }
}

void cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  Pool& pool = pool_at(handle);
  if (is_reuse_policy(attribute)) {
    pool.reuse_policies[attribute] = given(static_cast<int*>(value));
    return;
  }
  const cuuint64_t bytes = given(static_cast<cuuint64_t*>(value));
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
    pool.release_threshold = bytes;
  } else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && bytes == 0) {
    pool.reserved_high = pool.reserved();
  } else {
    require(attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && bytes == 0);
    pool.used_high = pool.used();
  }
}

void cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* grants, size_t count) {
  Pool& pool = pool_at(handle);
  for (const CUmemAccessDesc& grant : given_list(grants, count)) {
    const std::optional<CUdevice> device = device_at(grant.location);
    require(device != pool.device() || grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            CUDA_ERROR_INVALID_DEVICE);
    pool.access[device.value_or(CU_DEVICE_CPU)] = grant.flags;
  }
}

void cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool handle, CUmemLocation* location) {
  Pool& pool = pool_at(handle);
  const std::optional<CUdevice> device = device_at(given(location));
  given(flags) = device == pool.device() ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                         : pool.access[device.value_or(CU_DEVICE_CPU)];
}

void cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  given(pool) = choice_for(device).by_default;
}

void cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  given(pool) = choice_for(device).current;
}

void cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) { choose(device, pool); }

void cuMemGetDefaultMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  given(pool) = choice_for(pool_device(given(location), type)).by_default;
}

void cuMemGetMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  given(pool) = choice_for(pool_device(given(location), type)).current;
}

void cuMemSetMemPool(CUmemLocation* location, CUmemAllocationType type, CUmemoryPool pool) {
  choose(pool_device(given(location), type), pool);
}

}  // namespace cudasim::api
