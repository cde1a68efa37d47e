#pragma once

#include <vector>

#include "common/library.h"

namespace standin::cudnn {

// Values of cudnnStatus_t.
constexpr int kNotInitialized = 1001;
constexpr int kBadParameter = 2000;
constexpr int kExecutionFailed = 5000;

struct Handle {
  CUstream stream = nullptr;
};

// A tensor's or a filter's descriptor.
struct Tensor {
  int type = 0;
  std::vector<int> sizes;
};

// An operation is one launch on the handle's stream.
int operation(const Handle* handle);

}  // namespace standin::cudnn

#define OPERATION(name) \
  STANDIN name(const standin::cudnn::Handle* handle) { return standin::cudnn::operation(handle); }

#define DESCRIPTOR(name, Type)                                         \
  STANDIN cudnnCreate##name##Descriptor(Type** descriptor) {           \
    return standin::create(descriptor, standin::cudnn::kBadParameter); \
  }                                                                    \
  STANDIN cudnnDestroy##name##Descriptor(Type* descriptor) { return standin::destroy(descriptor); }
