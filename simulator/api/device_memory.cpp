#include "entry/implementations.h"
#include "machine/settings.h"
#include "model/blocks.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/devices.h"
#include "model/memory.h"
#include "model/pools.h"
#include "model/streams.h"

namespace cudasim::api {
namespace {

const Context& begin_allocation(size_t bytes) {
  call().line.bytes = bytes;
  const Context& context = current_context();
  report_held(context.device);
  require(bytes != 0);
  forbid_unsafe_call_during_capture();
  return context;
}

Region& managed_range(CUdeviceptr start, size_t bytes) {
  check_range(start, bytes, CU_MEM_ACCESS_FLAGS_PROT_READ);
  Region& region = given(region_containing(start));
  require(region.origin == Origin::kManaged);
  return region;
}

CUmemLocation location_of(CUdevice device) {
  CUmemLocation location{};
  location.type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE;
  location.id = device;
  return location;
}

}  // namespace

void cuMemGetInfo_v2(size_t* free, size_t* total) {
  store_if_wanted(free, settings().memory - use_device(current_context().device).held);
  store_if_wanted(total, settings().memory);
}

void cuMemAlloc_v2(CUdeviceptr* pointer, size_t bytes) {
  const Context& context = begin_allocation(bytes);
  require(pointer != nullptr);
  Region region = device_region(Origin::kPlain, context.device, bytes);
  region.context = context.handle;
  region.claim = claim_blocks(context, bytes);
  *pointer = add_region(std::move(region));
}

void cuMemAllocPitch_v2(CUdeviceptr* pointer, size_t* pitch, size_t width, size_t height,
                        unsigned element_size) {
  report_held(current_context().device);
  require(pitch != nullptr && (element_size == 4 || element_size == 8 || element_size == 16));
  const size_t padded = round_up(width, kAlignment);
  api::cuMemAlloc_v2(pointer, checked_product(padded, height, CUDA_ERROR_OUT_OF_MEMORY));
  *pitch = padded;
}

// Not charged: on hardware it takes device memory only as kernels touch it, and can be evicted.
void cuMemAllocManaged(CUdeviceptr* pointer, size_t bytes, unsigned flags) {
  const Context& context = begin_allocation(bytes);
  require(pointer != nullptr && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
  Region region = host_visible_region(Origin::kManaged, context.device, bytes);
  region.context = context.handle;
  *pointer = add_region(std::move(region));
}

void cuMemFree_v2(CUdeviceptr pointer) {
  report_held(current_context().device);
  if (pointer == 0) return;
  forbid_unsafe_call_during_capture();
  const Region& region = region_starting_at(pointer);
  require(region.origin == Origin::kPlain || region.origin == Origin::kManaged ||
          region.origin == Origin::kPool || region.origin == Origin::kGraph);
  if (region.context != nullptr) wait_for_context(region.context);
  free_region(region);
}

void cuMemAdvise_v2(CUdeviceptr start, size_t bytes, CUmem_advise advice, CUmemLocation) {
  managed_range(start, bytes);
  require(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
}

void cuMemAdvise(CUdeviceptr start, size_t bytes, CUmem_advise advice, CUdevice device) {
  api::cuMemAdvise_v2(start, bytes, advice, location_of(device));
}

void cuMemPrefetchAsync_v2(CUdeviceptr start, size_t bytes, CUmemLocation target, unsigned flags,
                           CUstream stream) {
  call().line.bytes = bytes;
  use_stream(stream);
  device_at(target);
  managed_range(start, bytes);
  require(flags == 0);
}

void cuMemPrefetchAsync(CUdeviceptr start, size_t bytes, CUdevice device, CUstream stream) {
  api::cuMemPrefetchAsync_v2(start, bytes, location_of(device), 0, stream);
}

}  // namespace cudasim::api
