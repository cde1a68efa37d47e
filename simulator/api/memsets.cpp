#include "entry/implementations.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/streams.h"

namespace cudasim::api {
namespace {

template <typename Element>
void fill(CUdeviceptr start, size_t pitch, Element value, size_t width, size_t height,
          CUstream stream) {
  call().line.bytes = checked_product(checked_product(width, sizeof value), height);
  current_context();
  submit(use_stream(stream),
         CUDA_MEMSET_NODE_PARAMS{start, pitch, value, sizeof value, width, height});
}

}  // namespace

void cuMemsetD8Async(CUdeviceptr start, unsigned char value, size_t count, CUstream stream) {
  fill(start, 0, value, count, 1, stream);
}

void cuMemsetD2D8Async(CUdeviceptr start, size_t pitch, unsigned char value, size_t width,
                       size_t height, CUstream stream) {
  fill(start, pitch, value, width, height, stream);
}

void cuMemsetD16Async(CUdeviceptr start, unsigned short value, size_t count, CUstream stream) {
  fill(start, 0, value, count, 1, stream);
}

void cuMemsetD2D16Async(CUdeviceptr start, size_t pitch, unsigned short value, size_t width,
                        size_t height, CUstream stream) {
  fill(start, pitch, value, width, height, stream);
}

void cuMemsetD32Async(CUdeviceptr start, unsigned value, size_t count, CUstream stream) {
  fill(start, 0, value, count, 1, stream);
}

void cuMemsetD2D32Async(CUdeviceptr start, size_t pitch, unsigned value, size_t width,
                        size_t height, CUstream stream) {
  fill(start, pitch, value, width, height, stream);
}

}  // namespace cudasim::api
