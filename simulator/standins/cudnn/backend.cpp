// cuDNN's graph interface, which convolutions and fused attention go through. Every graph has one
// engine, which has no notes or knobs and needs no workspace.
#include <cstdint>
#include <cstring>

#include "cudnn/handle.h"

using namespace standin;
using namespace standin::cudnn;

namespace {

// The values of cudnnBackendAttributeName_t that are not empty.
enum Attribute {
  kHeuristicResults = 202,
  kConfigurationEngine = 300,
  kConfigurationWorkspaceSize = 303,
  kConfigurationSharedMemory = 304,
  kPlanConfiguration = 401,
  kPlanWorkspaceSize = 402,
  kPlanJson = 405,
  kGraphEngineCount = 802,
  kEngineIndex = 1301,
  kKernelCacheJson = 2402,
  kDeviceJson = 2702,
};

struct Value {
  int64_t count = 0;
  const void* bytes = nullptr;  // null for descriptors, which the caller has made already
  size_t size = 0;
};

Value value_of(int attribute) {
  static constexpr int64_t kZero = 0;
  static constexpr int64_t kOne = 1;
  static constexpr char kJson[] = "{}";
  switch (attribute) {
    case kHeuristicResults:
    case kConfigurationEngine:
    case kPlanConfiguration: return {1};
    case kConfigurationWorkspaceSize:
    case kPlanWorkspaceSize:
    case kEngineIndex: return {1, &kZero, sizeof(int64_t)};
    case kConfigurationSharedMemory: return {1, &kZero, sizeof(int32_t)};
    case kGraphEngineCount: return {1, &kOne, sizeof(int64_t)};
    case kPlanJson:
    case kKernelCacheJson:
    case kDeviceJson: return {sizeof kJson, kJson, sizeof kJson};
    default: return {};
  }
}

}  // namespace

STANDIN cudnnBackendCreateDescriptor(Unused, Opaque** descriptor) {
  return create(descriptor, kBadParameter);
}

STANDIN cudnnBackendDestroyDescriptor(Opaque* descriptor) { return destroy(descriptor); }

STANDIN cudnnBackendGetAttribute(Unused, int attribute, Unused, int64_t room, int64_t* count,
                                 void* elements) {
  const Value value = value_of(attribute);
  if (count != nullptr) *count = value.count;
  if (elements != nullptr && value.bytes != nullptr && room >= value.count) {
    std::memcpy(elements, value.bytes, value.size);
  }
  return kSuccess;
}

IGNORED(cudnnBackendSetAttribute)
IGNORED(cudnnBackendFinalize)
OPERATION(cudnnBackendExecute)
