#include "api/copy_forms.h"
#include "entry/implementations.h"

namespace cudasim::api {
namespace {

CUDA_MEMCPY3D peer_copy(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                        CUcontext source_context, size_t bytes) {
  given_or_current_context(target_context);
  given_or_current_context(source_context);
  return row_copy(device(target), device(source), bytes);
}

}  // namespace

void cuMemcpy(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  copy_and_wait(row_copy(unified(target), unified(source), bytes));
}

void cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  copy_in_stream(row_copy(unified(target), unified(source), bytes), stream);
}

void cuMemcpyHtoD_v2(CUdeviceptr target, const void* source, size_t bytes) {
  copy_and_wait(row_copy(device(target), host(source), bytes));
}

void cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void* source, size_t bytes, CUstream stream) {
  copy_in_stream(row_copy(device(target), host(source), bytes), stream);
}

void cuMemcpyDtoH_v2(void* target, CUdeviceptr source, size_t bytes) {
  copy_and_wait(row_copy(host(target), device(source), bytes));
}

void cuMemcpyDtoHAsync_v2(void* target, CUdeviceptr source, size_t bytes, CUstream stream) {
  copy_in_stream(row_copy(host(target), device(source), bytes), stream);
}

void cuMemcpyDtoD_v2(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  copy_and_wait(row_copy(device(target), device(source), bytes));
}

void cuMemcpyDtoDAsync_v2(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  copy_in_stream(row_copy(device(target), device(source), bytes), stream);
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
  copy_and_wait(row_copy(in_array(target, offset), host(source), bytes));
}

void cuMemcpyHtoAAsync_v2(CUarray target, size_t offset, const void* source, size_t bytes,
                          CUstream stream) {
  copy_in_stream(row_copy(in_array(target, offset), host(source), bytes), stream);
}

void cuMemcpyAtoH_v2(void* target, CUarray source, size_t offset, size_t bytes) {
  copy_and_wait(row_copy(host(target), in_array(source, offset), bytes));
}

void cuMemcpyAtoHAsync_v2(void* target, CUarray source, size_t offset, size_t bytes,
                          CUstream stream) {
  copy_in_stream(row_copy(host(target), in_array(source, offset), bytes), stream);
}

void cuMemcpyDtoA_v2(CUarray target, size_t offset, CUdeviceptr source, size_t bytes) {
  copy_and_wait(row_copy(in_array(target, offset), device(source), bytes));
}

void cuMemcpyAtoD_v2(CUdeviceptr target, CUarray source, size_t offset, size_t bytes) {
  copy_and_wait(row_copy(device(target), in_array(source, offset), bytes));
}

void cuMemcpyAtoA_v2(CUarray target, size_t target_offset, CUarray source, size_t source_offset,
                     size_t bytes) {
  copy_and_wait(row_copy(in_array(target, target_offset), in_array(source, source_offset), bytes));
}

}  // namespace cudasim::api
