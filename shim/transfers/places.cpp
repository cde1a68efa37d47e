#include "shim/transfers/places.hpp"

#include "shim/real/arrays.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/deferral.hpp"

namespace guard::hooks {
namespace {

std::optional<Place> place_of(const CUmemcpy3DOperand& operand) {
  return operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? here() : place_at(operand.op.ptr.ptr);
}

// A batch measures its extent in bytes, or in an array's elements.
uint64_t element_size(const CUDA_MEMCPY3D_BATCH_OP& shape) {
  for (const CUmemcpy3DOperand* operand : {&shape.src, &shape.dst}) {
    CUDA_ARRAY3D_DESCRIPTOR array{};
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY &&
        GUARD_REAL(cuArray3DGetDescriptor_v2, &array, operand->op.array.array) == CUDA_SUCCESS) {
      return round_up(bits_per_element(array.Format, array.NumChannels), 8) / 8;
    }
  }
  return 1;
}

}  // namespace

std::optional<Place> here() {
  const auto deferred = pending_contexts.current();
  return deferred ? deferred : driver::current_device();
}

std::optional<Place> device_at(CUdeviceptr pointer, CUcontext context) {
  if (pointer == 0) return std::nullopt;
  const auto info = driver::pointer_info(pointer);
  if (info.is_pinned) return host;  // it has a device's address too
  return info.device ? info.device : place_of(context);
}

std::optional<Place> place_at(CUdeviceptr pointer) {
  if (pointer == 0) return std::nullopt;
  const auto info = driver::pointer_info(pointer);
  return info.device.value_or(info.is_pageable ? pageable : host);
}

std::optional<Place> host_at(const void* pointer) {
  if (pointer == nullptr) return std::nullopt;
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  const bool matters = watch::any(watch::waits | watch::uploads | watch::inherited_scopes);
  return matters && driver::pointer_info(address).is_pageable ? pageable : host;
}

std::optional<Place> place_of(CUcontext context) {
  if (context == nullptr) return here();
  const auto deferred = device_of_placeholder(context);
  return deferred ? deferred : driver::device_of(context);
}

std::optional<Place> place_of(CUmemorytype type, const void* on_host, CUdeviceptr pointer,
                              CUcontext context) {
  switch (type) {
    case CU_MEMORYTYPE_HOST: return host_at(on_host);
    case CU_MEMORYTYPE_DEVICE: return device_at(pointer, context);
    case CU_MEMORYTYPE_ARRAY: return place_of(context);
    case CU_MEMORYTYPE_UNIFIED: return place_at(pointer);
  }
  return std::nullopt;
}

void add_shape(Transfers& transfers, const CUDA_MEMCPY3D_PEER& shape) {
  transfers.add(place_of(shape.dstMemoryType, shape.dstHost, shape.dstDevice, shape.dstContext),
                place_of(shape.srcMemoryType, shape.srcHost, shape.srcDevice, shape.srcContext),
                size_of(shape));
}

void add_shape(Transfers& transfers, const CUDA_MEMCPY3D_BATCH_OP& shape) {
  const uint64_t elements =
      saturating_multiply(shape.extent.width, shape.extent.height, shape.extent.depth);
  transfers.add(place_of(shape.dst), place_of(shape.src),
                saturating_multiply(elements, element_size(shape)));
}

}  // namespace guard::hooks
