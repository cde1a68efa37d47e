#pragma once

#include <vector>

#include "common/library.h"

namespace standin::cudnn {

// Values of cudnnStatus_t.
constexpr int kNotInitialized = 1001;
constexpr int kInvalidValue = 2000;
constexpr int kNoHandle = kInvalidValue;
constexpr int kExecutionFailed = 5000;

struct Handle {
  CUstream stream = nullptr;
};

// A tensor's or a filter's descriptor.
struct Tensor {
  int type = 0;
  std::vector<int> sizes;
};

}  // namespace standin::cudnn

#define DESCRIPTOR(name, Type) \
  CREATES(cudnnCreate##name##Descriptor, Type) DESTROYS(cudnnDestroy##name##Descriptor, Type)
