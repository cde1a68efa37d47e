#include "shim/transfers/places.hpp"

#include <tuple>

#include "policies/devices.hpp"
#include "shim/real/arrays.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/strict.hpp"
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

void add(Transfers& transfers, const newer::FabricCopy& copy) {
  using newer::FabricEnd;
  const bool is_to_pointer = copy.to.type == FabricEnd::pointer;
  if (is_to_pointer && copy.from.type == FabricEnd::pointer) {
    return transfers.add(place_at(copy.to.address), place_at(copy.from.address), copy.bytes);
  }
  const auto& [near, far] =
      is_to_pointer ? std::tie(copy.to, copy.from) : std::tie(copy.from, copy.to);
  if (near.type != FabricEnd::pointer || far.type != FabricEnd::remote_endpoint) {
    if (far.type > FabricEnd::remote_endpoint)
      cannot_guard("copies to a new kind of fabric operand");
    return;
  }
  // An endpoint is another GPU, which has no number in this process. The finding names ours.
  const std::optional<Place> place = place_at(near.address);
  if (place > host) return transfers.add(place, max_devices, copy.bytes);
  transfers.add(is_to_pointer ? place : here(), is_to_pointer ? here() : place, copy.bytes);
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

void add_shape(Transfers& transfers, const CUDA_MEMCPY3D_BATCH_OP& shape) {
  const uint64_t elements =
      saturating_multiply(shape.extent.width, shape.extent.height, shape.extent.depth);
  transfers.add(place_of(shape.dst), place_of(shape.src),
                saturating_multiply(elements, element_size(shape)));
}

Transfers transfers_of(newer::CopyBatch batch) {
  Transfers transfers;
  for (size_t at = 0; at < batch.count; ++at) {
    transfers.add(place_at(batch.to[at]), place_at(batch.from[at]), batch.sizes[at]);
  }
  return transfers;
}

Transfers transfers_of(newer::FabricBatch batch) {
  Transfers transfers;
  for (size_t at = 0; batch.copies != nullptr && at < batch.count; ++at) {
    add(transfers, batch.copies[at]);
  }
  return transfers;
}

std::optional<Transfers> transfers_of(const CUgraphNodeParams& node) {
  Transfers transfers;
  switch (static_cast<int>(node.type)) {
    case CU_GRAPH_NODE_TYPE_MEMCPY: add_shape(transfers, node.memcpy.copyParams); return transfers;
    case newer::fabric_batch_node:
      return transfers_of(newer::parameters_in<newer::FabricBatch>(node));
    case newer::copy_batch_node: return transfers_of(newer::parameters_in<newer::CopyBatch>(node));
    default: return std::nullopt;
  }
}

}  // namespace guard::hooks
