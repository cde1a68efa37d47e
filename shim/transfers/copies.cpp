#include "shim/transfers/copies.hpp"

#include "shim/startup/deferral.hpp"

namespace guard::hooks {
namespace {

CUresult copy(Call& call, std::optional<Place> to, std::optional<Place> from, size_t bytes) {
  Transfers transfers;
  transfers.add(to, from, bytes);
  return transfers.make(call);
}

}  // namespace

CUresult upload(Call& call, CUdeviceptr to, const void* from, size_t bytes) {
  return copy(call, device_at(to), host_at(from), bytes);
}

CUresult download(Call& call, void* to, CUdeviceptr from, size_t bytes) {
  return copy(call, host_at(to), device_at(from), bytes);
}

CUresult copy_on_devices(Call& call, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(call, device_at(to), device_at(from), bytes);
}

CUresult copy_anywhere(Call& call, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(call, place_at(to), place_at(from), bytes);
}

CUresult copy_between_contexts(Call& call, CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                               CUcontext from_context, size_t bytes) {
  return copy(call, device_at(to, to_context), device_at(from, from_context), bytes);
}

CUresult upload_to_array(Call& call, CUarray, size_t, const void* from, size_t bytes) {
  return copy(call, here(), host_at(from), bytes);
}

CUresult download_from_array(Call& call, void* to, CUarray, size_t, size_t bytes) {
  return copy(call, host_at(to), here(), bytes);
}

CUresult copy_to_array(Call& call, CUarray, size_t, CUdeviceptr from, size_t bytes) {
  return copy(call, here(), device_at(from), bytes);
}

CUresult copy_from_array(Call& call, CUdeviceptr to, CUarray, size_t, size_t bytes) {
  return copy(call, device_at(to), here(), bytes);
}

CUresult copy_between_arrays(Call& call) { return Transfers().make(call); }

CUresult copy_shape_between_contexts(Call& call, const CUDA_MEMCPY3D_PEER* shape) {
  if (shape == nullptr) return call();
  CUDA_MEMCPY3D_PEER real = *shape;
  call.substitute(shape, &real);
  CUresult result = run_deferred({.api = call.name(), .handle = &real.srcContext});
  if (result == CUDA_SUCCESS)
    result = run_deferred({.api = call.name(), .handle = &real.dstContext});
  return result == CUDA_SUCCESS ? copy_shape(call, &real) : result;
}

CUresult copy_batch(Call& call, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count) {
  if (to == nullptr || from == nullptr || sizes == nullptr) return call();
  Transfers transfers;
  for (size_t at = 0; at < count; ++at) {
    transfers.add(place_at(to[at]), place_at(from[at]), sizes[at]);
  }
  return transfers.make(call);
}

CUresult copy_shaped_batch(Call& call, size_t count, CUDA_MEMCPY3D_BATCH_OP* shapes) {
  Transfers transfers;
  for (size_t at = 0; shapes != nullptr && at < count; ++at) add_shape(transfers, shapes[at]);
  return transfers.make(call);
}

CUresult copy_shaped_one(Call& call, CUDA_MEMCPY3D_BATCH_OP* shape) {
  return copy_shape(call, shape);
}

}  // namespace guard::hooks
