// cuDNN's recurrent networks. Frameworks ask where each matrix lies in the buffer of weights, so
// that has a real layout: each layer's and direction's matrices and then its biases.
#include <algorithm>
#include <numeric>

#include "cudnn/handle.h"

using namespace standin;
using namespace standin::cudnn;

namespace {

enum Cell { kRelu, kTanh, kLstm, kGru };
enum Biases { kNoBias, kInputBias, kBothBiases, kRecurrentBias };
enum Type { kFloat = 0, kDouble = 1 };

struct Network {
  int cell, biases, directions, type, inputs, hidden, projected, layers;
  bool skips_input;

  int gates() const { return cell == kLstm ? 4 : cell == kGru ? 3 : 1; }

  // Each gate has a matrix for the input and one for the state. The projection comes last.
  int matrices() const { return 2 * gates() + (projected < hidden ? 1 : 0); }

  size_t element_size() const { return type == kDouble ? 8 : type == kFloat ? 4 : 2; }

  // `layer` counts each direction apart. A part that is absent has no sizes.
  Tensor matrix(int layer, int index) const {
    if (index >= matrices()) return {type, {}};
    if (index == 2 * gates()) return {type, {1, projected, hidden}};
    if (index >= gates()) return {type, {1, hidden, projected}};
    if (layer >= directions) return {type, {1, hidden, projected * directions}};
    return skips_input ? Tensor{type, {}} : Tensor{type, {1, hidden, inputs}};
  }

  Tensor bias(int index) const {
    const bool present =
        biases == kBothBiases || biases == (index < gates() ? kInputBias : kRecurrentBias);
    return present && index < 2 * gates() ? Tensor{type, {1, hidden, 1}} : Tensor{type, {}};
  }

  size_t bytes(const Tensor& part) const {
    if (part.sizes.empty()) return 0;
    return std::accumulate(part.sizes.begin(), part.sizes.end(), element_size(), std::multiplies());
  }

  // Where a part begins. A layer's parts are numbered through its matrices and on into its biases.
  size_t offset(int layer, int part) const {
    const int parts = 2 * matrices();
    size_t total = 0;
    for (int before = 0; before < layer * parts + part; ++before) {
      const int index = before % parts;
      total += bytes(index < matrices() ? matrix(before / parts, index) : bias(index - matrices()));
    }
    return total;
  }
};

struct Sequences {
  size_t steps = 0;  // of all the batch together
};

}  // namespace

DESCRIPTOR(Dropout, Opaque)
IGNORED(cudnnSetDropoutDescriptor)
IGNORED(cudnnRestoreDropoutDescriptor)

STANDIN cudnnDropoutGetStatesSize(Unused, size_t* bytes) {
  return answer(bytes, 1024, kInvalidValue);  // frameworks take an empty state for a missing one
}

DESCRIPTOR(RNN, Network)
DESCRIPTOR(RNNData, Sequences)

STANDIN cudnnSetRNNDescriptor_v8(Network* network, Unused, int cell, int biases, int bidirectional,
                                 int skips_input, int type, Unused, Unused, int inputs, int hidden,
                                 int projected, int layers) {
  const Network described{cell,
                          biases,
                          bidirectional != 0 ? 2 : 1,
                          type,
                          inputs,
                          hidden,
                          projected > 0 ? projected : hidden,
                          layers,
                          skips_input != 0};
  return answer(network, described, kInvalidValue);
}

STANDIN cudnnSetRNNDataDescriptor(Sequences* sequences, Unused, Unused, int longest, int batch) {
  return answer(sequences, Sequences{static_cast<size_t>(longest) * batch}, kInvalidValue);
}

STANDIN cudnnGetRNNWeightSpaceSize(Unused, const Network* network, size_t* bytes) {
  if (network == nullptr) return kInvalidValue;
  return answer(bytes, network->offset(network->layers * network->directions, 0), kInvalidValue);
}

STANDIN cudnnGetRNNWeightParams(Unused, const Network* network, int layer, Unused, char* weights,
                                int index, Tensor* matrix, void** matrix_address, Tensor* bias,
                                void** bias_address) {
  if (network == nullptr || index < 0) return kInvalidValue;
  const auto locate = [&](const Tensor& part, int number, Tensor* described, void** found) {
    if (described != nullptr) *described = part;
    if (found == nullptr) return;
    *found = part.sizes.empty() ? nullptr : weights + network->offset(layer, number);
  };
  locate(network->matrix(layer, index), index, matrix, matrix_address);
  locate(network->bias(index), network->matrices() + index, bias, bias_address);
  return kSuccess;
}

// Training keeps each gate's activations for the backward pass, which is the least that cuDNN can.
STANDIN cudnnGetRNNTempSpaceSizes(Unused, const Network* network, int training,
                                  const Sequences* sequences, size_t* workspace, size_t* reserve) {
  if (network == nullptr || sequences == nullptr) return kInvalidValue;
  const size_t activations = sequences->steps * network->layers * network->directions *
                             network->gates() * network->hidden * network->element_size();
  if (workspace != nullptr) *workspace = 0;
  if (reserve != nullptr) *reserve = training != 0 ? activations : 0;
  return kSuccess;
}

ROUTINE(cudnnRNNForward)
ROUTINE(cudnnRNNBackwardData_v8)
ROUTINE(cudnnRNNBackwardWeights_v8)
