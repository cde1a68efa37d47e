// Turns each form of copy into a CUDA_MEMCPY3D, and submits it.
#pragma once

#include "model/addresses.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/streams.h"

namespace cudasim::api {

// One end of a copy. `offset` is in bytes.
struct End {
  CUmemorytype type;
  CUdeviceptr address = 0;
  CUarray array = nullptr;
  size_t offset = 0;
};

inline End host(const void* pointer) { return {CU_MEMORYTYPE_HOST, address_of(pointer)}; }
inline End device(CUdeviceptr pointer) { return {CU_MEMORYTYPE_DEVICE, pointer}; }
inline End unified(CUdeviceptr pointer) { return {CU_MEMORYTYPE_UNIFIED, pointer}; }
inline End in_array(CUarray array, size_t offset) {
  return {CU_MEMORYTYPE_ARRAY, 0, array, offset};
}

inline CUDA_MEMCPY3D row_copy(const End& target, const End& source, size_t bytes) {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = source.type;
  copy.srcArray = source.array;
  copy.srcXInBytes = source.offset;
  if (source.type == CU_MEMORYTYPE_HOST) {
    copy.srcHost = reinterpret_cast<const void*>(source.address);
  } else {
    copy.srcDevice = source.address;
  }
  copy.dstMemoryType = target.type;
  copy.dstArray = target.array;
  copy.dstXInBytes = target.offset;
  if (target.type == CU_MEMORYTYPE_HOST) {
    copy.dstHost = reinterpret_cast<void*>(target.address);
  } else {
    copy.dstDevice = target.address;
  }
  copy.WidthInBytes = bytes;
  copy.Height = 1;
  copy.Depth = 1;
  return copy;
}

inline void copy_in_stream(const CUDA_MEMCPY3D& copy, CUstream stream) {
  call().line.bytes = bytes_moved(copy);
  current_context();
  submit(use_stream(stream), copy);
}

inline void copy_and_wait(const CUDA_MEMCPY3D& copy) {
  call().line.bytes = bytes_moved(copy);
  forbid_capture(use_stream(nullptr));
  perform(copy);
}

}  // namespace cudasim::api
