// Working out from a call's arguments where memory lies, and how much of it is copied.
#pragma once

#include <optional>

#include "policies/sizes.hpp"
#include "shim/real/newer_types.hpp"
#include "shim/transfers/transfers.hpp"

namespace guard::hooks {

// Returns the current context's device, which is also where CUDA arrays lie.
std::optional<Place> here();

// `device_at` is for a pointer that the call declares to be on a device, and `place_at` for one
// that may be anywhere.
std::optional<Place> device_at(CUdeviceptr pointer, CUcontext context = nullptr);
std::optional<Place> place_at(CUdeviceptr pointer);
std::optional<Place> host_at(const void* pointer);

std::optional<Place> place_of(CUcontext context);
std::optional<Place> place_of(CUmemorytype type, const void* on_host, CUdeviceptr pointer,
                              CUcontext context);

template <typename Shape>
void add_shape(Transfers& transfers, const Shape& shape) {
  uint64_t depth = 1;
  if constexpr (requires { shape.Depth; }) depth = shape.Depth;
  CUcontext to_context = nullptr;
  CUcontext from_context = nullptr;
  if constexpr (requires { shape.dstContext; }) {
    to_context = shape.dstContext;
    from_context = shape.srcContext;
  }
  transfers.add(place_of(shape.dstMemoryType, shape.dstHost, shape.dstDevice, to_context),
                place_of(shape.srcMemoryType, shape.srcHost, shape.srcDevice, from_context),
                saturating_multiply(shape.WidthInBytes, shape.Height, depth));
}

void add_shape(Transfers& transfers, const CUDA_MEMCPY3D_BATCH_OP& shape);

Transfers transfers_of(newer::CopyBatch batch);
Transfers transfers_of(newer::FabricBatch batch);

// Returns the transfers that a node makes. It is empty for a node that is no kind of copy.
std::optional<Transfers> transfers_of(const CUgraphNodeParams& node);

}  // namespace guard::hooks
