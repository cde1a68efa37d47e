// Turns each form of copy into a CUDA_MEMCPY3D, and submits it.
#pragma once

#include "model/addresses.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/memory.h"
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

enum class Memory { kDevice, kPinned, kPageable };

inline Memory memory_at(CUmemorytype type, const void* on_host, CUdeviceptr pointer) {
  if (type == CU_MEMORYTYPE_ARRAY) return Memory::kDevice;
  const Region* region =
      region_containing(type == CU_MEMORYTYPE_HOST ? address_of(on_host) : pointer);
  if (region == nullptr) return Memory::kPageable;
  return region->on_host ? Memory::kPinned : Memory::kDevice;
}

inline Memory source_of(const CUDA_MEMCPY3D& copy) {
  return memory_at(copy.srcMemoryType, copy.srcHost, copy.srcDevice);
}

inline Memory target_of(const CUDA_MEMCPY3D& copy) {
  return memory_at(copy.dstMemoryType, copy.dstHost, copy.dstDevice);
}

// A download to pageable memory waits. An upload from it waits once the staging buffer is full.
inline void copy_in_stream(const CUDA_MEMCPY3D& copy, CUstream handle) {
  constexpr size_t kStagingBuffer = size_t{2} << 20;
  call().line.bytes = bytes_moved(copy);
  current_context();
  Stream& stream = use_stream(handle);
  const bool is_busy = !stream.capture && !mark_of(stream).is_finished();
  const size_t staged =
      stream.staged + (source_of(copy) == Memory::kPageable ? bytes_moved(copy) : 0);
  if (is_busy && (target_of(copy) == Memory::kPageable || staged > kStagingBuffer))
    throw MustWait{mark_of(stream).time};
  stream.staged = is_busy ? staged : 0;
  submit(stream, copy);
}

// A copy within device memory does not wait, whatever its name.
inline void copy_and_wait(const CUDA_MEMCPY3D& copy) {
  call().line.bytes = bytes_moved(copy);
  Stream& stream = use_stream(nullptr);
  forbid_capture(stream);
  if (source_of(copy) != Memory::kDevice || target_of(copy) != Memory::kDevice) {
    wait_for(mark_of(stream));
  }
  perform(copy);
}

}  // namespace cudasim::api
