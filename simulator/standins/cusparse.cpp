// cuSPARSE's products with dense operands. Each is one launch on the handle's stream, and needs no
// workspace. Nothing computes their results.
#include "common/library.h"

using namespace standin;

namespace {

// Values of cusparseStatus_t.
constexpr int kNoHandle = 1;
constexpr int kInvalidValue = 3;
constexpr int kExecutionFailed = 6;

struct Handle {
  CUstream stream = nullptr;
};

}  // namespace

CREATES(cusparseCreate, Handle)
DESTROYS(cusparseDestroy, Handle)
SETS(cusparseSetStream, stream)

CREATES(cusparseCreateCoo, Opaque)
CREATES(cusparseCreateCsc, Opaque)
CREATES(cusparseCreateCsr, Opaque)
CREATES(cusparseCreateDnMat, Opaque)
CREATES(cusparseCreateDnVec, Opaque)
DESTROYS(cusparseDestroyDnMat, Opaque)
DESTROYS(cusparseDestroyDnVec, Opaque)
DESTROYS(cusparseDestroySpMat, Opaque)
IGNORED(cusparseCsrSetStridedBatch)
IGNORED(cusparseDnMatSetStridedBatch)
IGNORED(cusparseSDDMM_preprocess)
IGNORED(cusparseSetPointerMode)

// The routine has a query whose parameter at `place` receives the size of the workspace.
#define PRODUCT(name, place) ROUTINE(name) NEEDS_NO_WORKSPACE(name##_bufferSize, place)

ROUTINE(cusparseXcoo2csr)
PRODUCT(cusparseSDDMM, 10)
PRODUCT(cusparseSpMM, 10)
PRODUCT(cusparseSpMV, 9)
