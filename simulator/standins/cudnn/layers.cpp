// cuDNN's older interface of one function for each layer: normalisation, pooling and the like.
#include <algorithm>

#include "cudnn/handle.h"

using namespace standin;
using namespace standin::cudnn;

namespace {

int describe(Tensor* tensor, int type, int rank, const int* sizes) {
  if (tensor == nullptr || rank < 0 || sizes == nullptr) return kBadParameter;
  *tensor = {type, {sizes, sizes + rank}};
  return kSuccess;
}

int read_description(const Tensor* tensor, int room, int* type, int* rank, int* sizes) {
  if (tensor == nullptr || rank == nullptr || sizes == nullptr) return kBadParameter;
  *rank = static_cast<int>(tensor->sizes.size());
  std::copy_n(tensor->sizes.begin(), std::min(room, *rank), sizes);
  return answer(type, tensor->type, kBadParameter);
}

int no_bytes(size_t* bytes) { return answer(bytes, 0, kBadParameter); }

}  // namespace

DESCRIPTOR(Tensor, Tensor)
DESCRIPTOR(Filter, Tensor)

STANDIN cudnnSetTensorNdDescriptor(Tensor* tensor, int type, int rank, const int* sizes) {
  return describe(tensor, type, rank, sizes);
}

STANDIN cudnnSetTensor4dDescriptor(Tensor* tensor, Unused, int type, int n, int c, int h, int w) {
  const int sizes[] = {n, c, h, w};
  return describe(tensor, type, 4, sizes);
}

STANDIN cudnnSetFilterNdDescriptor(Tensor* filter, int type, Unused, int rank, const int* sizes) {
  return describe(filter, type, rank, sizes);
}

// The strides are those of a packed tensor.
STANDIN cudnnGetTensorNdDescriptor(const Tensor* tensor, int room, int* type, int* rank, int* sizes,
                                   int* strides) {
  if (const int status = read_description(tensor, room, type, rank, sizes)) return status;
  for (int axis = *rank - 1, stride = 1; axis >= 0 && strides != nullptr; --axis) {
    if (axis < room) strides[axis] = stride;
    stride *= tensor->sizes[axis];
  }
  return kSuccess;
}

DESCRIPTOR(Activation, Opaque)
IGNORED(cudnnSetActivationDescriptor)
OPERATION(cudnnActivationForward)
OPERATION(cudnnActivationBackward)
OPERATION(cudnnSoftmaxForward)
OPERATION(cudnnSoftmaxBackward)
OPERATION(cudnnAddTensor)
OPERATION(cudnnTransformTensor)

// XLA describes a convolution this way too, although it runs it as a graph.
DESCRIPTOR(Convolution, Opaque)
IGNORED(cudnnSetConvolutionNdDescriptor)
IGNORED(cudnnSetConvolutionGroupCount)
IGNORED(cudnnSetConvolutionMathType)

DESCRIPTOR(Pooling, Opaque)
IGNORED(cudnnSetPooling2dDescriptor)
IGNORED(cudnnSetPoolingNdDescriptor)
OPERATION(cudnnPoolingForward)
OPERATION(cudnnPoolingBackward)

DESCRIPTOR(SpatialTransformer, Opaque)
IGNORED(cudnnSetSpatialTransformerNdDescriptor)
OPERATION(cudnnSpatialTfGridGeneratorForward)
OPERATION(cudnnSpatialTfGridGeneratorBackward)
OPERATION(cudnnSpatialTfSamplerForward)
OPERATION(cudnnSpatialTfSamplerBackward)

OPERATION(cudnnBatchNormalizationForwardInference)
OPERATION(cudnnBatchNormalizationForwardTraining)
OPERATION(cudnnBatchNormalizationForwardTrainingEx)
OPERATION(cudnnBatchNormalizationBackward)
OPERATION(cudnnBatchNormalizationBackwardEx)

STANDIN cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(Unused, Unused, Unused, Unused,
                                                                 Unused, Unused, Unused, Unused,
                                                                 size_t* bytes) {
  return no_bytes(bytes);
}

STANDIN cudnnGetBatchNormalizationBackwardExWorkspaceSize(Unused, Unused, Unused, Unused, Unused,
                                                          Unused, Unused, Unused, Unused, Unused,
                                                          size_t* bytes) {
  return no_bytes(bytes);
}

STANDIN cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Unused, Unused, Unused, Unused, Unused,
                                                             size_t* bytes) {
  return no_bytes(bytes);
}

DESCRIPTOR(CTCLoss, Opaque)
IGNORED(cudnnSetCTCLossDescriptorEx)
IGNORED(cudnnSetCTCLossDescriptor_v9)
OPERATION(cudnnCTCLoss)
OPERATION(cudnnCTCLoss_v8)

STANDIN cudnnGetCTCLossWorkspaceSize(Unused, Unused, Unused, Unused, Unused, Unused, Unused, Unused,
                                     size_t* bytes) {
  return no_bytes(bytes);
}

STANDIN cudnnGetCTCLossWorkspaceSize_v8(Unused, Unused, Unused, Unused, Unused, size_t* bytes) {
  return no_bytes(bytes);
}
