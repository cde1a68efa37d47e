// cuDNN's graph interface, which convolutions and fused attention go through. A graph has one
// engine, which has no notes or knobs and needs no workspace.
//
// On a named card, a convolution of tensors that are not channels-last has a second engine, which
// comes first. Tensor cores work on channels-last data, so that engine asks for a workspace that
// holds a transposed copy of the input, the filter and the output. A framework that finds no room
// for it falls back on the other engine, as it does on a GPU.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

#include "cudnn/handle.h"

using namespace standin;
using namespace standin::cudnn;

namespace {

// The values of cudnnBackendAttributeName_t that are kept, or whose answers are not empty.
enum Attribute {
  kHeuristicGraph = 201,
  kHeuristicResults = 202,
  kConfigurationEngine = 300,
  kConfigurationWorkspaceSize = 303,
  kConfigurationSharedMemory = 304,
  kPlanConfiguration = 401,
  kPlanWorkspaceSize = 402,
  kPlanJson = 405,
  kFirstOfConvolutions = 700,
  kLastOfConvolutions = 717,
  kGraphOperations = 801,
  kGraphEngineCount = 802,
  kTensorType = 901,
  kTensorSizes = 902,
  kTensorStrides = 903,
  kEngineGraph = 1300,
  kEngineIndex = 1301,
  kKernelCacheJson = 2402,
  kDeviceJson = 2702,
};

constexpr int kTypeOfDescriptors = 15;  // CUDNN_TYPE_BACKEND_DESCRIPTOR

// A convolution's workspace passes from its operation to the graph, the heuristics, the engine,
// the configuration and the plan, as each is made from the one before.
struct Descriptor {
  int64_t elements = 0;
  int64_t element_size = 0;
  bool is_channels_last = true;
  int64_t transposed_bytes = 0;
  int64_t engine = 0;

  bool transposes() const { return !is_channels_last && transposed_bytes > 0; }
};

// The size of a cudnnDataType_t: float, double, half, or a type that convolutions rarely have.
int64_t size_of_type(int type) {
  constexpr int kBfloat16 = 9;
  return type == 0 ? 4 : type == 1 ? 8 : type == 2 || type == kBfloat16 ? 2 : 1;
}

void take_from(const Descriptor& part, int attribute, Descriptor& whole) {
  if (attribute >= kFirstOfConvolutions && attribute <= kLastOfConvolutions) {
    whole.transposed_bytes += part.elements * part.element_size;
    whole.is_channels_last &= part.is_channels_last;
  } else if (attribute == kConfigurationEngine || attribute == kPlanConfiguration) {
    whole = part;
  } else if (attribute == kGraphOperations || attribute == kHeuristicGraph ||
             attribute == kEngineGraph) {
    if (part.transposes()) whole.transposed_bytes += part.transposed_bytes;
    whole.is_channels_last &= !part.transposes();
  }
}

struct Value {
  int64_t count = 0;
  const void* bytes = nullptr;  // null for descriptors, which the caller has made already
  size_t size = 0;
};

// `number` is where a numeric answer is kept.
Value value_of(const Descriptor& descriptor, int attribute, int64_t& number) {
  const auto integer = [&](int64_t value) { return Value{1, &(number = value), sizeof number}; };
  const int64_t engines = descriptor.transposes() ? 2 : 1;
  const bool has_workspace = descriptor.transposes() && descriptor.engine == 0;
  static constexpr int32_t kZero = 0;
  static constexpr char kJson[] = "{}";
  switch (attribute) {
    case kHeuristicResults: return {engines};
    case kConfigurationEngine:
    case kPlanConfiguration: return {1};
    case kConfigurationWorkspaceSize:
    case kPlanWorkspaceSize: return integer(has_workspace ? descriptor.transposed_bytes : 0);
    case kEngineIndex: return integer(descriptor.engine);
    case kConfigurationSharedMemory: return {1, &kZero, sizeof(int32_t)};
    case kGraphEngineCount: return integer(engines);
    case kPlanJson:
    case kKernelCacheJson:
    case kDeviceJson: return {sizeof kJson, kJson, sizeof kJson};
    default: return {};
  }
}

}  // namespace

STANDIN cudnnBackendCreateDescriptor(Unused, Descriptor** descriptor) {
  return create(descriptor, kInvalidValue);
}

DESTROYS(cudnnBackendDestroyDescriptor, Descriptor)

STANDIN cudnnBackendSetAttribute(Descriptor* descriptor, int attribute, int type, int64_t count,
                                 const void* elements) {
  static const bool has_card = number_in("CUDASIM_CAPABILITY") != 0;
  if (!has_card || descriptor == nullptr || elements == nullptr || count < 1) return kSuccess;
  const std::span numbers(static_cast<const int64_t*>(elements), count);
  if (type == kTypeOfDescriptors) {
    for (const Descriptor* part : std::span(static_cast<Descriptor* const*>(elements), count)) {
      if (part != nullptr) take_from(*part, attribute, *descriptor);
    }
  } else if (attribute == kTensorType) {
    descriptor->element_size = size_of_type(*static_cast<const int*>(elements));
  } else if (attribute == kTensorSizes) {
    descriptor->elements = 1;
    for (const int64_t size : numbers) descriptor->elements *= size;
  } else if (attribute == kTensorStrides) {
    descriptor->is_channels_last = count < 2 || numbers[1] == 1;
  } else if (attribute == kEngineIndex) {
    descriptor->engine = numbers[0];
  }
  return kSuccess;
}

STANDIN cudnnBackendGetAttribute(const Descriptor* descriptor, int attribute, Unused, int64_t room,
                                 int64_t* count, void* elements) {
  if (descriptor == nullptr) return kInvalidValue;
  int64_t number = 0;
  const Value value = value_of(*descriptor, attribute, number);
  const int64_t given = elements != nullptr ? std::min(room, value.count) : 0;
  if (count != nullptr) *count = value.bytes == nullptr && given > 0 ? given : value.count;
  if (value.bytes != nullptr) {
    if (given > 0 && given == value.count) std::memcpy(elements, value.bytes, value.size);
    return kSuccess;
  }
  for (int64_t at = 0; at < given; ++at) {
    Descriptor* result = static_cast<Descriptor**>(elements)[at];
    if (result == nullptr) continue;
    *result = *descriptor;
    if (attribute == kHeuristicResults) result->engine = at;
  }
  return kSuccess;
}

IGNORED(cudnnBackendFinalize)
ROUTINE(cudnnBackendExecute)
