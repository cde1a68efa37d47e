// cuBLAS's copies of vectors and matrices between the host and the device.
#include "cublas/status.h"

using namespace standin;
using namespace standin::cublas;

namespace {

enum class Direction : bool { upload, download };

// A vector is a matrix with one row. The strides are those of columns, in elements.
int copy(Direction direction, int rows, int columns, int element, const void* source,
         int source_stride, void* target, int target_stride) {
  if (rows < 0 || columns < 0 || element <= 0 || source_stride <= 0 || target_stride <= 0) {
    return kInvalidValue;
  }
  const auto bytes = [element](int count) { return static_cast<size_t>(count) * element; };
  CUDA_MEMCPY2D shape{};
  shape.srcMemoryType = direction == Direction::upload ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  shape.dstMemoryType = direction == Direction::upload ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
  shape.srcHost = source;
  shape.srcDevice = address(source);
  shape.srcPitch = bytes(source_stride);
  shape.dstHost = target;
  shape.dstDevice = address(target);
  shape.dstPitch = bytes(target_stride);
  shape.WidthInBytes = bytes(rows);
  shape.Height = columns;
  return status_of(kExecutionFailed, [&] { DRIVER(cuMemcpy2DUnaligned)(&shape); });
}

}  // namespace

#define COPIES(verb, direction)                                                                   \
  STANDIN cublas##verb##Vector(int count, int element, const void* source, int source_stride,     \
                               void* target, int target_stride) {                                 \
    return copy(direction, 1, count, element, source, source_stride, target, target_stride);      \
  }                                                                                               \
  STANDIN cublas##verb##Matrix(int rows, int columns, int element, const void* source,            \
                               int source_stride, void* target, int target_stride) {              \
    return copy(direction, rows, columns, element, source, source_stride, target, target_stride); \
  }

COPIES(Set, Direction::upload)
COPIES(Get, Direction::download)
