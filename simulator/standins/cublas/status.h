#pragma once

#include "common/library.h"

namespace standin::cublas {

// Values of cublasStatus_t, which cuBLASLt shares.
constexpr int kNotInitialized = 1;
constexpr int kNoHandle = kNotInitialized;
constexpr int kInvalidValue = 7;
constexpr int kExecutionFailed = 13;

}  // namespace standin::cublas
