// cuDNN's older interface of one function for each layer: normalisation, pooling and the like.
#include <algorithm>

#include "cudnn/handle.h"

using namespace standin;
using namespace standin::cudnn;

namespace {

int describe(Tensor* tensor, int type, int rank, const int* sizes) {
  if (tensor == nullptr || rank < 0 || sizes == nullptr) return kInvalidValue;
  *tensor = {type, {sizes, sizes + rank}};
  return kSuccess;
}

int read_description(const Tensor* tensor, int room, int* type, int* rank, int* sizes) {
  if (tensor == nullptr || rank == nullptr || sizes == nullptr) return kInvalidValue;
  *rank = static_cast<int>(tensor->sizes.size());
  std::copy_n(tensor->sizes.begin(), std::min(room, *rank), sizes);
  return answer(type, tensor->type, kInvalidValue);
}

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
ROUTINE(cudnnActivationForward)
ROUTINE(cudnnActivationBackward)
ROUTINE(cudnnSoftmaxForward)
ROUTINE(cudnnSoftmaxBackward)
ROUTINE(cudnnAddTensor)
ROUTINE(cudnnTransformTensor)

// XLA describes a convolution this way too, although it runs it as a graph.
DESCRIPTOR(Convolution, Opaque)
IGNORED(cudnnSetConvolutionNdDescriptor)
IGNORED(cudnnSetConvolutionGroupCount)
IGNORED(cudnnSetConvolutionMathType)

DESCRIPTOR(Pooling, Opaque)
IGNORED(cudnnSetPooling2dDescriptor)
IGNORED(cudnnSetPoolingNdDescriptor)
ROUTINE(cudnnPoolingForward)
ROUTINE(cudnnPoolingBackward)

DESCRIPTOR(SpatialTransformer, Opaque)
IGNORED(cudnnSetSpatialTransformerNdDescriptor)
ROUTINE(cudnnSpatialTfGridGeneratorForward)
ROUTINE(cudnnSpatialTfGridGeneratorBackward)
ROUTINE(cudnnSpatialTfSamplerForward)
ROUTINE(cudnnSpatialTfSamplerBackward)

ROUTINE(cudnnBatchNormalizationForwardInference)
ROUTINE(cudnnBatchNormalizationForwardTraining)
ROUTINE(cudnnBatchNormalizationForwardTrainingEx)
ROUTINE(cudnnBatchNormalizationBackward)
ROUTINE(cudnnBatchNormalizationBackwardEx)
NEEDS_NO_WORKSPACE(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, 8)
NEEDS_NO_WORKSPACE(cudnnGetBatchNormalizationBackwardExWorkspaceSize, 10)
NEEDS_NO_WORKSPACE(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, 5)

DESCRIPTOR(CTCLoss, Opaque)
IGNORED(cudnnSetCTCLossDescriptorEx)
IGNORED(cudnnSetCTCLossDescriptor_v9)
ROUTINE(cudnnCTCLoss)
ROUTINE(cudnnCTCLoss_v8)
NEEDS_NO_WORKSPACE(cudnnGetCTCLossWorkspaceSize, 8)
NEEDS_NO_WORKSPACE(cudnnGetCTCLossWorkspaceSize_v8, 5)
