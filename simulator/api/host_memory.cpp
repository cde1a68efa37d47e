#include "entry/implementations.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/memory.h"
#include "model/streams.h"

namespace cudasim::api {
namespace {

const Region& host_region(const void* pointer) {
  current_context();
  const Region& region = given(region_containing(address_of(pointer)));
  require(region.origin == Origin::kPinned || region.origin == Origin::kRegistered);
  return region;
}

}  // namespace

void cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  constexpr unsigned kFlags =
      CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
  call().line.bytes = bytes;
  const Context& context = current_context();
  report_held(context.device);
  require((flags & ~kFlags) == 0);
  forbid_unsafe_call_during_capture();
  given(pointer) = nullptr;
  if (bytes == 0) return;

  Region region = host_visible_region(Origin::kPinned, context.device, bytes);
  region.context = context.handle;
  region.host_flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
  *pointer = reinterpret_cast<void*>(add_region(std::move(region)));
}

void cuMemFreeHost(void* pointer) {
  current_context();
  if (pointer == nullptr) return;
  const Region& region = region_starting_at(address_of(pointer));
  require(region.origin == Origin::kPinned);
  wait_for_context(region.context);
  free_region(region);
}

void cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned flags) {
  call().line.bytes = bytes;
  const Context& context = current_context();
  const CUdeviceptr start = address_of(pointer);
  require(start != 0 && bytes != 0 && !is_device_address(start));
  require(!overlaps_region(start, bytes), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);

  Region region;
  region.origin = Origin::kRegistered;
  region.start = start;
  region.size = bytes;
  region.device = context.device;
  region.on_host = true;
  region.context = context.handle;
  region.host_flags = flags;
  add_region(std::move(region));
}

void cuMemHostUnregister(void* pointer) {
  current_context();
  require(region_containing(address_of(pointer)) != nullptr, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  const Region& region = region_starting_at(address_of(pointer));
  require(region.origin == Origin::kRegistered);
  free_region(region);
}

void cuMemHostGetDevicePointer_v2(CUdeviceptr* device_pointer, void* pointer, unsigned flags) {
  host_region(pointer);
  require(flags == 0);
  given(device_pointer) = address_of(pointer);
}

void cuMemHostGetFlags(unsigned* flags, void* pointer) {
  given(flags) = host_region(pointer).host_flags;
}

}  // namespace cudasim::api
