// None of these needs a context, and what they make outlives every context.
#include <algorithm>
#include <bit>
#include <vector>

#include "entry/implementations.h"
#include "model/call.h"
#include "model/memory.h"
#include "model/physical.h"
#include "model/pools.h"

namespace cudasim::api {
namespace {

struct Retained {
  std::shared_ptr<Physical> physical;
  unsigned count = 0;
};

using RetainedHandles = std::map<CUmemGenericAllocationHandle, Retained>;
using Reservations = std::map<CUdeviceptr, std::unique_ptr<AddressRange>>;

void name_in_record(const Physical& physical) {
  call().line.bytes = physical.storage->size();
  if (physical.device) report_held(*physical.device);
}

CUmemGenericAllocationHandle retain(CUmemGenericAllocationHandle handle,
                                    std::shared_ptr<Physical> physical) {
  name_in_record(*physical);
  Retained& retained = the<RetainedHandles>()[handle];
  retained.physical = std::move(physical);
  ++retained.count;
  return handle;
}

Retained& retained_as(CUmemGenericAllocationHandle handle) {
  const auto found = the<RetainedHandles>().find(handle);
  require(found != the<RetainedHandles>().end());
  name_in_record(*found->second.physical);
  return found->second;
}

bool is_reserved(CUdeviceptr start, size_t bytes) {
  for (const CUdeviceptr end = checked_sum(start, bytes); start < end;) {
    const auto after = the<Reservations>().upper_bound(start);
    if (after == the<Reservations>().begin()) return false;
    const AddressRange& range = *std::prev(after)->second;
    if (start - range.start() >= range.size()) return false;
    start = range.start() + range.size();
  }
  return true;
}

Region& mapping_containing(CUdeviceptr address) {
  Region& region = given(region_containing(address));
  require(region.origin == Origin::kMapping);
  return region;
}

// The whole mappings that make up exactly this range.
std::vector<Region*> mappings_of(CUdeviceptr start, size_t bytes) {
  require(bytes != 0);
  std::vector<Region*> mappings;
  for (const CUdeviceptr end = checked_sum(start, bytes); start < end;) {
    Region& mapping = mapping_containing(start);
    require(mapping.start == start && mapping.size <= end - start);
    mappings.push_back(&mapping);
    start += mapping.size;
  }
  return mappings;
}

}  // namespace

void cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                   CUmemAllocationGranularity_flags option) {
  device_at(given(properties).location);
  require(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  given(bytes) = kGranularity;
}

void cuMemAddressReserve(CUdeviceptr* start, size_t bytes, size_t alignment, CUdeviceptr /*hint*/,
                         unsigned long long flags) {
  call().line.bytes = bytes;
  require(start != nullptr && bytes != 0 && bytes % kGranularity == 0 && flags == 0);
  require(std::popcount(alignment) <= 1);
  auto range = std::make_unique<AddressRange>(bytes, std::max(alignment, kGranularity));
  *start = range->start();
  the<Reservations>().emplace(*start, std::move(range));
}

void cuMemAddressFree(CUdeviceptr start, size_t bytes) {
  call().line.bytes = bytes;
  const auto found = the<Reservations>().find(start);
  require(found != the<Reservations>().end() && found->second->size() == bytes);
  require(!overlaps_region(start, bytes));
  the<Reservations>().erase(found);
}

void cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                 const CUmemAllocationProp* properties, unsigned long long flags) {
  auto physical = std::make_shared<Physical>(given(properties), bytes);
  name_in_record(*physical);
  require(handle != nullptr && bytes != 0 && bytes % kGranularity == 0 && flags == 0);
  require(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
  require((properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) == 0,
          CUDA_ERROR_NOT_SUPPORTED);
  if (const auto device = physical->device) physical->charge.emplace(*device, bytes);
  *handle = retain(next_id(), std::move(physical));
}

void cuMemRelease(CUmemGenericAllocationHandle handle) {
  if (--retained_as(handle).count == 0) the<RetainedHandles>().erase(handle);
}

void cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  const Region& mapping = mapping_containing(address_of(address));
  require(handle != nullptr);
  *handle = retain(mapping.mapped, std::static_pointer_cast<Physical>(mapping.claim));
}

void cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                            CUmemGenericAllocationHandle handle) {
  given(properties) = retained_as(handle).physical->properties;
}

void cuMemMap(CUdeviceptr start, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
              unsigned long long flags) {
  const std::shared_ptr<Physical>& physical = retained_as(handle).physical;
  call().line.bytes = bytes;
  require(offset == 0, CUDA_ERROR_NOT_SUPPORTED);
  require(flags == 0 && bytes != 0 && bytes <= physical->storage->size());
  require(start % kGranularity == 0 && bytes % kGranularity == 0);
  require(is_reserved(start, bytes) && !overlaps_region(start, bytes));

  Region region;
  region.origin = Origin::kMapping;
  region.start = start;
  region.size = bytes;
  region.device = physical->device.value_or(0);
  region.on_host = !physical->device;
  region.mapped = handle;
  region.storage = physical->storage;
  region.claim = physical;
  add_region(std::move(region));
}

void cuMemUnmap(CUdeviceptr start, size_t bytes) {
  for (const Region* mapping : mappings_of(start, bytes)) free_region(*mapping);
  call().line.bytes = bytes;
}

void cuMemSetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc* grants, size_t count) {
  require(count != 0);
  for (Region* mapping : mappings_of(start, bytes)) {
    for (const CUmemAccessDesc& grant : given_list(grants, count)) {
      mapping->access[device_at(grant.location).value_or(CU_DEVICE_CPU)] = grant.flags;
    }
  }
}

void cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  const CUdevice device = device_at(given(location)).value_or(CU_DEVICE_CPU);
  given(flags) = mapping_containing(address).access[device];
}

void cuMemExportToShareableHandle(void* file, CUmemGenericAllocationHandle handle,
                                  CUmemAllocationHandleType type, unsigned long long flags) {
  const std::shared_ptr<Physical>& physical = retained_as(handle).physical;
  require(file != nullptr && flags == 0 && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  require(physical->properties.requestedHandleTypes == type);
  *static_cast<int*>(file) = export_physical(physical);
}

void cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* file,
                                    CUmemAllocationHandleType type) {
  require(handle != nullptr);
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
  *handle = retain(next_id(), import_physical(static_cast<int>(address_of(file))));
}

}  // namespace cudasim::api
