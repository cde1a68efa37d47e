// Every form of copy.
#pragma once

#include "shim/startup/deferral.hpp"
#include "shim/transfers/places.hpp"

namespace guard::hooks {

inline CUresult copy(Call& call, std::optional<Place> to, std::optional<Place> from, size_t bytes) {
  Transfers transfers;
  transfers.add(to, from, bytes);
  return transfers.make(call);
}

inline CUresult upload(Call& call, CUdeviceptr to, const void* from, size_t bytes) {
  return copy(call, device_at(to), host_at(from), bytes);
}

inline CUresult download(Call& call, void* to, CUdeviceptr from, size_t bytes) {
  return copy(call, host_at(to), device_at(from), bytes);
}

inline CUresult copy_on_devices(Call& call, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(call, device_at(to), device_at(from), bytes);
}

inline CUresult copy_anywhere(Call& call, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(call, place_at(to), place_at(from), bytes);
}

inline CUresult copy_between_contexts(Call& call, CUdeviceptr to, CUcontext to_context,
                                      CUdeviceptr from, CUcontext from_context, size_t bytes) {
  return copy(call, device_at(to, to_context), device_at(from, from_context), bytes);
}

inline CUresult upload_to_array(Call& call, CUarray, size_t, const void* from, size_t bytes) {
  return copy(call, here(), host_at(from), bytes);
}

inline CUresult download_from_array(Call& call, void* to, CUarray, size_t, size_t bytes) {
  return copy(call, host_at(to), here(), bytes);
}

inline CUresult copy_to_array(Call& call, CUarray, size_t, CUdeviceptr from, size_t bytes) {
  return copy(call, here(), device_at(from), bytes);
}

inline CUresult copy_from_array(Call& call, CUdeviceptr to, CUarray, size_t, size_t bytes) {
  return copy(call, device_at(to), here(), bytes);
}

inline CUresult copy_between_arrays(Call& call) { return Transfers().make(call); }

template <typename Shape>
CUresult copy_shape(Call& call, const Shape* shape) {
  Transfers transfers;
  if (shape != nullptr) add_shape(transfers, *shape);
  return transfers.make(call);
}

inline CUresult copy_shape_between_contexts(Call& call, const CUDA_MEMCPY3D_PEER* shape) {
  if (shape == nullptr) return call();
  CUDA_MEMCPY3D_PEER real = *shape;
  call.substitute(shape, &real);
  CUresult result = run_deferred({.api = call.name(), .handle = &real.srcContext});
  if (result == CUDA_SUCCESS)
    result = run_deferred({.api = call.name(), .handle = &real.dstContext});
  return result == CUDA_SUCCESS ? copy_shape(call, &real) : result;
}

inline CUresult copy_batch(Call& call, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes,
                           size_t count) {
  if (to == nullptr || from == nullptr || sizes == nullptr) return call();
  return transfers_of(newer::CopyBatch{count, to, from, sizes}).make(call);
}

inline CUresult copy_shaped_batch(Call& call, size_t count, CUDA_MEMCPY3D_BATCH_OP* shapes) {
  Transfers transfers;
  for (size_t at = 0; shapes != nullptr && at < count; ++at) add_shape(transfers, shapes[at]);
  return transfers.make(call);
}

inline CUresult copy_over_fabric(Call& call, size_t count, CUDA_FABRIC_COPY_BATCH_OP_st* copies) {
  return transfers_of({count, reinterpret_cast<const newer::FabricCopy*>(copies)}).make(call);
}

}  // namespace guard::hooks
