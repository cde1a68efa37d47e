// cuBLASLt. It offers one algorithm, which needs no workspace.
#include <cstdint>
#include <map>
#include <string>

#include "cublas/status.h"

using namespace standin;
using namespace standin::cublas;

namespace {

// cublasLtMatmulHeuristicResult_t
struct HeuristicResult {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

// The bytes of each attribute that has been set. Any other reads as zero.
using Attributes = std::map<int, std::string>;

template <typename T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

int set(Attributes* attributes, int name, const char* value, size_t size) {
  if (attributes == nullptr || value == nullptr) return kInvalidValue;
  (*attributes)[name].assign(value, size);
  return kSuccess;
}

int get(const Attributes* attributes, int name, char* value, size_t room, size_t* written) {
  if (attributes == nullptr) return kInvalidValue;
  const auto found = attributes->find(name);
  const std::string bytes = found != attributes->end() ? found->second : std::string(room, '\0');
  if (value != nullptr) bytes.copy(value, room);
  if (written != nullptr) *written = bytes.size();
  return kSuccess;
}

int create_with(Attributes** output, Attributes initial) {
  const int status = create(output, kInvalidValue);
  if (status == kSuccess) **output = std::move(initial);
  return status;
}

}  // namespace

CREATES(cublasLtCreate, Opaque)
DESTROYS(cublasLtDestroy, Opaque)
CREATES(cublasLtMatmulPreferenceCreate, Attributes)

STANDIN cublasLtMatmulDescCreate(Attributes** operation, int compute_type, int scale_type) {
  enum { kComputeType, kScaleType };
  return create_with(operation,
                     {{kComputeType, bytes_of(compute_type)}, {kScaleType, bytes_of(scale_type)}});
}

STANDIN cublasLtMatrixLayoutCreate(Attributes** layout, int type, uint64_t rows, uint64_t columns,
                                   int64_t stride) {
  enum { kType, kOrder, kRows, kColumns, kStride, kBatchCount };
  return create_with(layout, {{kType, bytes_of(type)},
                              {kRows, bytes_of(rows)},
                              {kColumns, bytes_of(columns)},
                              {kStride, bytes_of(stride)},
                              {kBatchCount, bytes_of(1)}});
}

#define HAS_ATTRIBUTES(kind)                                                                     \
  DESTROYS(kind##Destroy, Attributes)                                                            \
  STANDIN kind##SetAttribute(Attributes* attributes, int name, const char* value, size_t size) { \
    return set(attributes, name, value, size);                                                   \
  }                                                                                              \
  STANDIN kind##GetAttribute(const Attributes* attributes, int name, char* value, size_t room,   \
                             size_t* written) {                                                  \
    return get(attributes, name, value, room, written);                                          \
  }

HAS_ATTRIBUTES(cublasLtMatmulDesc)
HAS_ATTRIBUTES(cublasLtMatrixLayout)
HAS_ATTRIBUTES(cublasLtMatmulPreference)

STANDIN cublasLtMatmulAlgoGetHeuristic(UNUSED_7, int wanted, HeuristicResult* results, int* count) {
  if (wanted < 1 || results == nullptr) return kInvalidValue;
  results[0] = {{}, 0, kSuccess, 1, {}};
  return answer(count, 1, kInvalidValue);
}

#define ALGORITHM_QUERY(query)                                                 \
  STANDIN query(Unused, int name, char* value, size_t room, size_t* written) { \
    const Attributes none;                                                     \
    return get(&none, name, value, room, written);                             \
  }

ALGORITHM_QUERY(cublasLtMatmulAlgoConfigGetAttribute)
ALGORITHM_QUERY(cublasLtMatmulAlgoCapGetAttribute)

STANDIN cublasLtMatmul(UNUSED_15, CUstream stream) {
  return status_of(kExecutionFailed, [&] { launch_placeholder(stream); });
}
