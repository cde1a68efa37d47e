// Turns each form of copy into a CUDA_MEMCPY3D, and submits it.
#include <bit>
#include <utility>
#include <vector>

#include "entry/implementations.h"
#include "model/addresses.h"
#include "model/arrays.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/memory.h"
#include "model/streams.h"

namespace cudasim::api {
namespace {

End host(const void* pointer) { return {.type = CU_MEMORYTYPE_HOST, .host = pointer}; }
End device(CUdeviceptr pointer) { return {.type = CU_MEMORYTYPE_DEVICE, .device = pointer}; }
End unified(CUdeviceptr pointer) { return {.type = CU_MEMORYTYPE_UNIFIED, .device = pointer}; }
End in_array(CUarray array, size_t offset) {
  return {.type = CU_MEMORYTYPE_ARRAY, .array = array, .x = offset};
}

CUDA_MEMCPY3D copy_of(const End& target, const End& source, size_t width, size_t height = 1,
                      size_t depth = 1) {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = source.type;
  copy.srcHost = source.host;
  copy.srcDevice = source.device;
  copy.srcArray = source.array;
  copy.srcXInBytes = source.x;
  copy.srcY = source.y;
  copy.srcZ = source.z;
  copy.srcPitch = source.pitch;
  copy.srcHeight = source.height;
  copy.dstMemoryType = target.type;
  copy.dstHost = const_cast<void*>(target.host);
  copy.dstDevice = target.device;
  copy.dstArray = target.array;
  copy.dstXInBytes = target.x;
  copy.dstY = target.y;
  copy.dstZ = target.z;
  copy.dstPitch = target.pitch;
  copy.dstHeight = target.height;
  copy.WidthInBytes = width;
  copy.Height = height;
  copy.Depth = depth;
  return copy;
}

enum class Memory { kDevice, kPinned, kPageable };

Memory memory_at(const End& end) {
  if (end.type == CU_MEMORYTYPE_ARRAY) return Memory::kDevice;
  const Region* region = region_containing(end.address());
  if (region == nullptr) return Memory::kPageable;
  return region->on_host ? Memory::kPinned : Memory::kDevice;
}

// A download to pageable memory waits. An upload from it waits once the staging buffer is full.
void copy_in_stream(const CUDA_MEMCPY3D& copy, CUstream handle) {
  constexpr size_t kStagingBuffer = size_t{2} << 20;
  call().line.bytes = bytes_moved(copy);
  current_context();
  Stream& stream = use_stream(handle);
  const bool is_busy = !stream.capture && !mark_of(stream).is_finished();
  const size_t staged =
      stream.staged + (memory_at(source_of(copy)) == Memory::kPageable ? bytes_moved(copy) : 0);
  if (is_busy && (memory_at(target_of(copy)) == Memory::kPageable || staged > kStagingBuffer))
    throw MustWait{mark_of(stream).time};
  stream.staged = is_busy ? staged : 0;
  submit(stream, copy);
}

// A copy within device memory does not wait, whatever its name.
void copy_and_wait(const CUDA_MEMCPY3D& copy) {
  call().line.bytes = bytes_moved(copy);
  Stream& stream = use_stream(nullptr);
  forbid_capture(stream);
  if (memory_at(source_of(copy)) != Memory::kDevice ||
      memory_at(target_of(copy)) != Memory::kDevice) {
    wait_for(mark_of(stream));
  }
  perform(copy);
}

CUDA_MEMCPY3D peer_copy(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                        CUcontext source_context, size_t bytes) {
  given_or_current_context(target_context);
  given_or_current_context(source_context);
  return copy_of(device(target), device(source), bytes);
}

CUDA_MEMCPY3D plane_copy(const CUDA_MEMCPY2D& from) {
  const End source{from.srcMemoryType,
                   from.srcHost,
                   from.srcDevice,
                   from.srcArray,
                   from.srcXInBytes,
                   from.srcY,
                   0,
                   from.srcPitch};
  const End target{from.dstMemoryType,
                   from.dstHost,
                   from.dstDevice,
                   from.dstArray,
                   from.dstXInBytes,
                   from.dstY,
                   0,
                   from.dstPitch};
  return copy_of(target, source, from.WidthInBytes, from.Height);
}

// The two descriptions are alike, but for the contexts, which lie where the plain one has no
// fields.
CUDA_MEMCPY3D peer_volume_copy(CUDA_MEMCPY3D_PEER from) {
  given_or_current_context(std::exchange(from.srcContext, nullptr));
  given_or_current_context(std::exchange(from.dstContext, nullptr));
  from.srcLOD = from.dstLOD = 0;
  return std::bit_cast<CUDA_MEMCPY3D>(from);
}

void check_order(CUmemcpySrcAccessOrder order) {
  require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY);
}

// Checks all of the batch before it copies any of it.
template <typename CopyAt>
void copy_batch(size_t count, size_t* failed, CUstream handle, CopyAt copy_at) {
  store_if_wanted(failed, SIZE_MAX);
  current_context();
  Stream& stream = use_stream(handle);
  require(count != 0 && stream.kind != StreamKind::kLegacy);
  forbid_capture(stream);

  std::vector<CUDA_MEMCPY3D> copies;
  size_t bytes = 0;
  for (size_t index = 0; index < count; ++index) {
    store_if_wanted(failed, index);
    copies.push_back(copy_at(index));
    check(copies.back());
    bytes += bytes_moved(copies.back());
  }
  store_if_wanted(failed, SIZE_MAX);
  call().line.bytes = bytes;
  for (const CUDA_MEMCPY3D& copy : copies) perform(copy);
}

bool is_array(const CUmemcpy3DOperand& operand) {
  require(operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ||
          operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER);
  return operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY;
}

// The unit of a 3D operation's extent and offsets.
size_t element_size(const CUDA_MEMCPY3D_BATCH_OP& operation) {
  size_t size = 0;
  for (const CUmemcpy3DOperand& operand : {operation.src, operation.dst}) {
    if (!is_array(operand)) continue;
    const size_t own = the<Arrays>().at(operand.op.array.array).element_size;
    require(size == 0 || size == own);
    size = own;
  }
  return size != 0 ? size : 1;
}

End place(const CUmemcpy3DOperand& operand, const CUextent3D& extent, size_t element) {
  if (is_array(operand)) {
    const auto& [array, offset] = operand.op.array;
    const size_t x = checked_product(offset.x, element);
    return {.type = CU_MEMORYTYPE_ARRAY, .array = array, .x = x, .y = offset.y, .z = offset.z};
  }
  const auto& linear = operand.op.ptr;
  const size_t row = linear.rowLength != 0 ? linear.rowLength : extent.width;
  const size_t height = linear.layerHeight != 0 ? linear.layerHeight : extent.height;
  require(row >= extent.width && height >= extent.height);
  const size_t pitch = checked_product(row, element);
  return {.type = CU_MEMORYTYPE_UNIFIED, .device = linear.ptr, .pitch = pitch, .height = height};
}

CUDA_MEMCPY3D volume_copy(const CUDA_MEMCPY3D_BATCH_OP& operation) {
  const CUextent3D& extent = operation.extent;
  check_order(operation.srcAccessOrder);
  require(extent.width != 0 && extent.height != 0 && extent.depth != 0);
  const size_t element = element_size(operation);
  return copy_of(place(operation.dst, extent, element), place(operation.src, extent, element),
                 checked_product(extent.width, element), extent.height, extent.depth);
}

}  // namespace

void cuMemcpy(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  copy_and_wait(copy_of(unified(target), unified(source), bytes));
}

void cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  copy_in_stream(copy_of(unified(target), unified(source), bytes), stream);
}

void cuMemcpyHtoD_v2(CUdeviceptr target, const void* source, size_t bytes) {
  copy_and_wait(copy_of(device(target), host(source), bytes));
}

void cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void* source, size_t bytes, CUstream stream) {
  copy_in_stream(copy_of(device(target), host(source), bytes), stream);
}

void cuMemcpyDtoH_v2(void* target, CUdeviceptr source, size_t bytes) {
  copy_and_wait(copy_of(host(target), device(source), bytes));
}

void cuMemcpyDtoHAsync_v2(void* target, CUdeviceptr source, size_t bytes, CUstream stream) {
  copy_in_stream(copy_of(host(target), device(source), bytes), stream);
}

void cuMemcpyDtoD_v2(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  copy_and_wait(copy_of(device(target), device(source), bytes));
}

void cuMemcpyDtoDAsync_v2(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  copy_in_stream(copy_of(device(target), device(source), bytes), stream);
}

void cuMemcpyPeer(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                  CUcontext source_context, size_t bytes) {
  copy_and_wait(peer_copy(target, target_context, source, source_context, bytes));
}

void cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                       CUcontext source_context, size_t bytes, CUstream stream) {
  copy_in_stream(peer_copy(target, target_context, source, source_context, bytes), stream);
}

void cuMemcpyHtoA_v2(CUarray target, size_t offset, const void* source, size_t bytes) {
  copy_and_wait(copy_of(in_array(target, offset), host(source), bytes));
}

void cuMemcpyHtoAAsync_v2(CUarray target, size_t offset, const void* source, size_t bytes,
                          CUstream stream) {
  copy_in_stream(copy_of(in_array(target, offset), host(source), bytes), stream);
}

void cuMemcpyAtoH_v2(void* target, CUarray source, size_t offset, size_t bytes) {
  copy_and_wait(copy_of(host(target), in_array(source, offset), bytes));
}

void cuMemcpyAtoHAsync_v2(void* target, CUarray source, size_t offset, size_t bytes,
                          CUstream stream) {
  copy_in_stream(copy_of(host(target), in_array(source, offset), bytes), stream);
}

void cuMemcpyDtoA_v2(CUarray target, size_t offset, CUdeviceptr source, size_t bytes) {
  copy_and_wait(copy_of(in_array(target, offset), device(source), bytes));
}

void cuMemcpyAtoD_v2(CUdeviceptr target, CUarray source, size_t offset, size_t bytes) {
  copy_and_wait(copy_of(device(target), in_array(source, offset), bytes));
}

void cuMemcpyAtoA_v2(CUarray target, size_t target_offset, CUarray source, size_t source_offset,
                     size_t bytes) {
  copy_and_wait(copy_of(in_array(target, target_offset), in_array(source, source_offset), bytes));
}

void cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) { copy_and_wait(plane_copy(given(copy))); }

void cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
  copy_in_stream(plane_copy(given(copy)), stream);
}

void cuMemcpy3D_v2(const CUDA_MEMCPY3D* copy) { copy_and_wait(given(copy)); }

void cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) {
  copy_in_stream(given(copy), stream);
}

void cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* copy) {
  copy_and_wait(peer_volume_copy(given(copy)));
}

void cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* copy, CUstream stream) {
  copy_in_stream(peer_volume_copy(given(copy)), stream);
}

void cuMemcpyBatchAsync(CUdeviceptr* targets, CUdeviceptr* sources, size_t* sizes, size_t count,
                        CUmemcpyAttributes* attributes, size_t* firsts, size_t attribute_count,
                        size_t* failed, CUstream stream) {
  store_if_wanted(failed, SIZE_MAX);
  require(targets != nullptr && sources != nullptr && sizes != nullptr && attributes != nullptr);
  require(attribute_count != 0 && given(firsts) == 0);
  for (size_t index = 0; index < attribute_count; ++index) {
    check_order(attributes[index].srcAccessOrder);
    require(firsts[index] < count && (index == 0 || firsts[index] > firsts[index - 1]));
  }
  copy_batch(count, failed, stream, [&](size_t index) {
    return copy_of(unified(targets[index]), unified(sources[index]), sizes[index]);
  });
}

void cuMemcpyBatchAsync_v2(CUdeviceptr* targets, CUdeviceptr* sources, size_t* sizes, size_t count,
                           CUmemcpyAttributes* attributes, size_t* firsts, size_t attribute_count,
                           CUstream stream) {
  api::cuMemcpyBatchAsync(targets, sources, sizes, count, attributes, firsts, attribute_count,
                          nullptr, stream);
}

void cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP* operations, size_t* failed,
                          unsigned long long flags, CUstream stream) {
  store_if_wanted(failed, SIZE_MAX);
  require(operations != nullptr && flags == 0);
  copy_batch(count, failed, stream, [&](size_t index) { return volume_copy(operations[index]); });
}

void cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP* operations,
                             unsigned long long flags, CUstream stream) {
  api::cuMemcpy3DBatchAsync(count, operations, nullptr, flags, stream);
}

void cuMemcpyWithAttributesAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes,
                                 CUmemcpyAttributes* attributes, CUstream stream) {
  size_t first = 0;
  api::cuMemcpyBatchAsync_v2(&target, &source, &bytes, 1, attributes, &first, 1, stream);
}

void cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP* operation, unsigned long long flags,
                                   CUstream stream) {
  api::cuMemcpy3DBatchAsync_v2(1, operation, flags, stream);
}

}  // namespace cudasim::api
