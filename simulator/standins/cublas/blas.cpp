// cuBLAS. Each routine is one launch on the handle's stream.
#include <library_types.h>

#include <algorithm>
#include <cstring>

#include "common/values.h"
#include "cublas/status.h"

using namespace standin;
using namespace standin::cublas;

namespace {

constexpr int kPointerModeHost = 0;

struct Handle {
  CUstream stream = nullptr;
  int pointer_mode = kPointerModeHost;
  int math_mode = 0;
  int atomics_mode = 0;
};

int routine(const Handle* handle) { return launch_on(handle, kNoHandle, kExecutionFailed); }

// A routine with a scalar result. If the host is to get it, the call waits, and the result is 0.
int reduction(const Handle* handle, void* result, size_t bytes) {
  if (handle == nullptr) return kNotInitialized;
  if (result == nullptr) return kInvalidValue;
  return status_of(kExecutionFailed, [&] {
    launch_placeholder(handle->stream);
    if (handle->pointer_mode != kPointerModeHost) return;
    DRIVER(cuStreamSynchronize)(handle->stream);
    if (!VALUES(cudasim_is_in_operation)()) VALUES(cudasim_report)("a cuBLAS reduction", false);
    std::memset(result, 0, bytes);
  });
}

// A factorisation of a batch, which reports on the device that each one succeeded.
int factorisation(const Handle* handle, int* infos, int count) {
  if (const int status = routine(handle); status != kSuccess || infos == nullptr) return status;
  return status_of(kExecutionFailed, [&] {
    DRIVER(cuMemsetD32Async)(address(infos), 0, std::max(count, 0), handle->stream);
  });
}

// A routine that reports on the host that its arguments were valid.
int with_host_info(const Handle* handle, int* info) {
  if (info == nullptr) return kInvalidValue;
  *info = 0;
  return routine(handle);
}

size_t size_of(cudaDataType type) {
  switch (type) {
    case CUDA_R_16F:
    case CUDA_R_16BF: return 2;
    case CUDA_R_64F:
    case CUDA_C_32F: return 8;
    case CUDA_C_64F: return 16;
    default: return 4;
  }
}

}  // namespace

STARTS(cublasCreate_v2)
DESTROYS(cublasDestroy_v2, Handle)

#define PROPERTY(name, field) SETS(cublasSet##name, field) GETS(cublasGet##name, field)

PROPERTY(Stream_v2, stream)
PROPERTY(PointerMode_v2, pointer_mode)
PROPERTY(MathMode, math_mode)
PROPERTY(AtomicsMode, atomics_mode)
IGNORED(cublasSetWorkspace_v2)
IGNORED(cublasSetSmCountTarget)

#define IN_EACH_PRECISION(define, name) \
  define(cublasS##name) define(cublasD##name) define(cublasC##name) define(cublasZ##name)

IN_EACH_PRECISION(ROUTINE, axpy_v2)
IN_EACH_PRECISION(ROUTINE, copy_v2)
IN_EACH_PRECISION(ROUTINE, scal_v2)
IN_EACH_PRECISION(ROUTINE, swap_v2)
IN_EACH_PRECISION(ROUTINE, gemv_v2)
IN_EACH_PRECISION(ROUTINE, trsv_v2)
IN_EACH_PRECISION(ROUTINE, gemm_v2)
IN_EACH_PRECISION(ROUTINE, symm_v2)
IN_EACH_PRECISION(ROUTINE, syrk_v2)
IN_EACH_PRECISION(ROUTINE, trmm_v2)
IN_EACH_PRECISION(ROUTINE, trsm_v2)
IN_EACH_PRECISION(ROUTINE, geam)
IN_EACH_PRECISION(ROUTINE, dgmm)
IN_EACH_PRECISION(ROUTINE, gemmBatched)
IN_EACH_PRECISION(ROUTINE, gemmStridedBatched)
IN_EACH_PRECISION(ROUTINE, trsmBatched)
IN_EACH_PRECISION(ROUTINE, getriBatched)
ROUTINE(cublasSger_v2)
ROUTINE(cublasDger_v2)
ROUTINE(cublasHgemm)
ROUTINE(cublasHgemmBatched)
ROUTINE(cublasHgemmStridedBatched)
ROUTINE(cublasSgemmEx)
ROUTINE(cublasGemmEx)
ROUTINE(cublasGemmBatchedEx)
ROUTINE(cublasGemmStridedBatchedEx)
ROUTINE(cublasGemmGroupedBatchedEx)
ROUTINE(cublasAxpyEx)
ROUTINE(cublasScalEx)

// The parameter at `place` after the handle receives a result of so many bytes.
#define REDUCTION(name, place, bytes)                                \
  STANDIN name(const Handle* handle, UNUSED_##place, void* result) { \
    return reduction(handle, result, bytes);                         \
  }

REDUCTION(cublasSnrm2_v2, 3, 4)
REDUCTION(cublasDnrm2_v2, 3, 8)
REDUCTION(cublasSasum_v2, 3, 4)
REDUCTION(cublasDasum_v2, 3, 8)
REDUCTION(cublasSdot_v2, 5, 4)
REDUCTION(cublasDdot_v2, 5, 8)
REDUCTION(cublasCdotu_v2, 5, 8)
REDUCTION(cublasCdotc_v2, 5, 8)
REDUCTION(cublasZdotu_v2, 5, 16)
REDUCTION(cublasZdotc_v2, 5, 16)

STANDIN cublasDotEx(const Handle* handle, UNUSED_7, void* result, cudaDataType type) {
  return reduction(handle, result, size_of(type));
}

#define GETRF(name)                                                     \
  STANDIN name(const Handle* handle, UNUSED_4, int* infos, int count) { \
    return factorisation(handle, infos, count);                         \
  }
#define GETRS(name) \
  STANDIN name(const Handle* handle, UNUSED_8, int* info) { return with_host_info(handle, info); }
#define GEQRF(name) \
  STANDIN name(const Handle* handle, UNUSED_5, int* info) { return with_host_info(handle, info); }

IN_EACH_PRECISION(GEQRF, geqrfBatched)
IN_EACH_PRECISION(GETRS, gelsBatched)
IN_EACH_PRECISION(GETRF, getrfBatched)
IN_EACH_PRECISION(GETRS, getrsBatched)
