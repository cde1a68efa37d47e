// Every form of copy.
#pragma once

#include "shim/transfers/places.hpp"

namespace guard::hooks {

CUresult upload(Call& call, CUdeviceptr to, const void* from, size_t bytes);
CUresult download(Call& call, void* to, CUdeviceptr from, size_t bytes);
CUresult copy_on_devices(Call& call, CUdeviceptr to, CUdeviceptr from, size_t bytes);
CUresult copy_anywhere(Call& call, CUdeviceptr to, CUdeviceptr from, size_t bytes);
CUresult copy_between_contexts(Call& call, CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                               CUcontext from_context, size_t bytes);

CUresult upload_to_array(Call& call, CUarray to, size_t offset, const void* from, size_t bytes);
CUresult download_from_array(Call& call, void* to, CUarray from, size_t offset, size_t bytes);
CUresult copy_to_array(Call& call, CUarray to, size_t offset, CUdeviceptr from, size_t bytes);
CUresult copy_from_array(Call& call, CUdeviceptr to, CUarray from, size_t offset, size_t bytes);
CUresult copy_between_arrays(Call& call);

template <typename Shape>
CUresult copy_shape(Call& call, const Shape* shape) {
  Transfers transfers;
  if (shape != nullptr) add_shape(transfers, *shape);
  return transfers.make(call);
}
CUresult copy_shape_between_contexts(Call& call, const CUDA_MEMCPY3D_PEER* shape);

CUresult copy_batch(Call& call, CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count);
CUresult copy_shaped_batch(Call& call, size_t count, CUDA_MEMCPY3D_BATCH_OP* shapes);
CUresult copy_shaped_one(Call& call, CUDA_MEMCPY3D_BATCH_OP* shape);

}  // namespace guard::hooks
