#include <vector>

#include "api/copy_forms.h"
#include "entry/implementations.h"
#include "model/arrays.h"

namespace cudasim::api {
namespace {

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

struct Placement {
  End end;
  size_t y, z, pitch, height;
};

Placement place(const CUmemcpy3DOperand& operand, const CUextent3D& extent, size_t element) {
  if (is_array(operand)) {
    const auto& [array, offset] = operand.op.array;
    return {in_array(array, checked_product(offset.x, element)), offset.y, offset.z, 0, 0};
  }
  const auto& linear = operand.op.ptr;
  const size_t row = linear.rowLength != 0 ? linear.rowLength : extent.width;
  const size_t height = linear.layerHeight != 0 ? linear.layerHeight : extent.height;
  require(row >= extent.width && height >= extent.height);
  return {unified(linear.ptr), 0, 0, checked_product(row, element), height};
}

CUDA_MEMCPY3D volume_copy(const CUDA_MEMCPY3D_BATCH_OP& operation) {
  const CUextent3D& extent = operation.extent;
  check_order(operation.srcAccessOrder);
  require(extent.width != 0 && extent.height != 0 && extent.depth != 0);
  const size_t element = element_size(operation);
  const Placement source = place(operation.src, extent, element);
  const Placement target = place(operation.dst, extent, element);

  CUDA_MEMCPY3D copy = row_copy(target.end, source.end, checked_product(extent.width, element));
  copy.srcY = source.y;
  copy.srcZ = source.z;
  copy.srcPitch = source.pitch;
  copy.srcHeight = source.height;
  copy.dstY = target.y;
  copy.dstZ = target.z;
  copy.dstPitch = target.pitch;
  copy.dstHeight = target.height;
  copy.Height = extent.height;
  copy.Depth = extent.depth;
  return copy;
}

}  // namespace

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
    return row_copy(unified(targets[index]), unified(sources[index]), sizes[index]);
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
