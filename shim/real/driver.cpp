#include "shim/real/driver.hpp"

#include "shim/host/fixed_text.hpp"

namespace guard::driver {
namespace {

// Takes the value by reference, as the call that fills it is the other argument.
template <typename T>
std::optional<T> if_succeeded(CUresult result, const T& value) {
  return result == CUDA_SUCCESS ? std::optional<T>(value) : std::nullopt;
}

bool is_default(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

std::optional<uint64_t> pool_size(CUmemoryPool pool, CUmemPool_attribute attribute) {
  const RelaxedCapture relaxed;
  uint64_t bytes = 0;
  return if_succeeded(GUARD_REAL(cuMemPoolGetAttribute, pool, attribute, &bytes), bytes);
}

}  // namespace

std::optional<int> current_device() {
  CUdevice device = 0;
  return if_succeeded(GUARD_REAL(cuCtxGetDevice, &device), device);
}

std::optional<int> device_of(CUcontext context) {
  if (context == nullptr || GUARD_REAL(cuCtxPushCurrent_v2, context) != CUDA_SUCCESS) return {};
  const auto device = current_device();
  GUARD_REAL(cuCtxPopCurrent_v2, &context);
  return device;
}

PointerInfo pointer_info(CUdeviceptr pointer) {
  // Unlike cuPointerGetAttribute, this succeeds and gives zeros for memory that CUDA does not know.
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0;
  int device = 0;
  std::array<void*, 2> answers = {&type, &device};
  const CUresult result =
      GUARD_REAL(cuPointerGetAttributes, 2U, attributes.data(), answers.data(), pointer);
  if (result != CUDA_SUCCESS) return {};
  return {type == CU_MEMORYTYPE_DEVICE ? std::optional(device) : std::nullopt, type == 0,
          type == CU_MEMORYTYPE_HOST};
}

std::optional<bool> primary_context_active(CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  const CUresult result = GUARD_REAL(cuDevicePrimaryCtxGetState, device, &flags, &active);
  if (result == CUDA_ERROR_NOT_SUPPORTED) return false;
  return if_succeeded(result, active != 0);
}

std::optional<uint64_t> total_memory(CUdevice device) {
  size_t bytes = 0;
  return if_succeeded<uint64_t>(GUARD_REAL(cuDeviceTotalMem_v2, &bytes, device), bytes);
}

std::optional<std::string> uuid_of(CUdevice device) {
  CUuuid uuid{};
  if (GUARD_REAL(cuDeviceGetUuid_v2, &uuid, device) != CUDA_SUCCESS &&
      GUARD_REAL(cuDeviceGetUuid, &uuid, device) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  std::string text = "GPU";
  for (size_t i = 0; i < sizeof uuid.bytes; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += FixedText<3>("%02x", static_cast<unsigned char>(uuid.bytes[i])).view();
  }
  return text;
}

std::optional<int> device_count() {
  int count = 0;
  return if_succeeded(GUARD_REAL(cuDeviceGetCount, &count), count);
}

std::optional<int> version() {
  int number = 0;
  return if_succeeded(GUARD_REAL(cuDriverGetVersion, &number), number);
}

std::optional<int> device_of(CUstream stream) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  if (is_default(stream)) return current_device();
  if (GUARD_REAL(cuStreamGetDevice, stream, &device) == CUDA_SUCCESS) return device;
  return GUARD_REAL(cuStreamGetCtx, stream, &context) == CUDA_SUCCESS ? device_of(context)
                                                                      : current_device();
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return false;
  GUARD_REAL(cuStreamIsCapturing, stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUmemoryPool current_pool(CUdevice device) {
  CUmemoryPool pool = nullptr;
  GUARD_REAL(cuDeviceGetMemPool, &pool, device);
  return pool;
}

bool is_pooled(CUdeviceptr pointer) {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE;
  CUmemoryPool pool = nullptr;
  void* answer = &pool;
  GUARD_REAL(cuPointerGetAttributes, 1U, &attribute, &answer, pointer);
  return pool != nullptr;
}

std::optional<uint64_t> reserved_by_pool(CUmemoryPool pool, CUdevice device) {
  if (pool != nullptr) return pool_size(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
  uint64_t bytes = 0;
  return if_succeeded(GUARD_REAL(cuDeviceGetGraphMemAttribute, device,
                                 CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes),
                      bytes);
}

void trim_pool(CUmemoryPool pool, CUdevice device) {
  const RelaxedCapture relaxed;
  if (pool != nullptr) GUARD_REAL(cuMemPoolTrimTo, pool, size_t{0});
  if (pool == nullptr) GUARD_REAL(cuDeviceGraphMemTrim, device);
}

std::optional<uint64_t> used_in_pool(CUmemoryPool pool) {
  return pool_size(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
}

}  // namespace guard::driver
