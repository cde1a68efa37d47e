#include <cstring>

#include "entry/implementations.h"
#include "model/contexts.h"
#include "model/devices.h"
#include "model/memory.h"

namespace cudasim::api {
namespace {

template <typename T>
void store(void* output, T value) {
  std::memcpy(output, &value, sizeof value);  // NOLINT(bugprone-sizeof-expression)
}

// An empty region, for a pointer that the driver does not know, gives zeros.
void describe(const Region& region, CUdeviceptr pointer, CUpointer_attribute attribute,
              void* output) {
  require(output != nullptr);
  const bool known = region.size != 0;
  const unsigned type = region.on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return store(output, region.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return store(output, known ? type : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return store(output, known ? pointer : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return store(output, known && !is_device_address(pointer) ? pointer : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return store<unsigned>(output, region.sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return store(output, known ? region.id : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return store<unsigned>(output, region.origin == Origin::kManaged);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return store(output, region.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return store(output, region.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return store(output, region.size);
    case CU_POINTER_ATTRIBUTE_MAPPED: return store<unsigned>(output, known);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return store(output, region.pool);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE: return store(output, 0U);
    default: fail(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

void cuPointerGetAttribute(void* output, CUpointer_attribute attribute, CUdeviceptr pointer) {
  const Region& region = given(region_containing(pointer));
  use_device(region.device);
  require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || !is_device_address(pointer));
  describe(region, pointer, attribute, output);
}

void cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** outputs,
                            CUdeviceptr pointer) {
  require(count != 0 && attributes != nullptr && outputs != nullptr);
  const Region unknown;
  const Region* region = region_containing(pointer);
  if (region != nullptr) use_device(region->device);
  for (unsigned index = 0; index < count; ++index) {
    describe(region != nullptr ? *region : unknown, pointer, attributes[index], outputs[index]);
  }
}

void cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
  require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  given(region_containing(pointer)).sync_memops = given(static_cast<const bool*>(value));
}

void cuMemGetAddressRange_v2(CUdeviceptr* start, size_t* bytes, CUdeviceptr pointer) {
  current_context();
  const Region* region = region_containing(pointer);
  if (region == nullptr) fail(CUDA_ERROR_NOT_FOUND);
  store_if_wanted(start, region->start);
  store_if_wanted(bytes, region->size);
}

}  // namespace cudasim::api
