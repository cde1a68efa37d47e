#include <iterator>

#include "common/call.h"

using namespace standin;

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return with_context([&] {
    require(pointer != nullptr);
    *pointer = nullptr;
    if (bytes != 0) DRIVER(cuMemAlloc)(address_at(pointer), bytes);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  IN_CONTEXT(cuMemAllocPitch, address_at(pointer), pitch, width, height, 4);
}

cudaError_t cudaFree(void* pointer) {
  return with_context([&] {
    if (pointer != nullptr) DRIVER(cuMemFree)(address(pointer));
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  IN_CONTEXT(cuMemHostAlloc, pointer, bytes, 0);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* pointer) {
  return with_driver([&] {
    require(found != nullptr);
    *found = {};
    unsigned managed = 0;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void* outputs[] = {&found->type, &found->device, &found->devicePointer, &found->hostPointer,
                       &managed};
    DRIVER(cuPointerGetAttributes)(std::size(names), names, outputs, address(pointer));
    if (managed != 0) found->type = cudaMemoryTypeManaged;
    if (found->type == cudaMemoryTypeUnregistered) found->device = cudaInvalidDeviceId;
  });
}
