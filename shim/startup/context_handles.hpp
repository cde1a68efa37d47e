// Calls that return a context or take one inside a struct. A program that was given a placeholder
// keeps seeing it, and the driver never does.
#pragma once

#include "shim/check/call.hpp"
#include "shim/startup/deferral.hpp"

namespace guard::hooks {

CUresult return_context(Call& call, CUcontext* context);
CUresult return_stream_context(Call& call, CUstream stream, CUcontext* context);
CUresult return_pointer_attribute(Call& call, void* value, CUpointer_attribute attribute);
CUresult return_pointer_attributes(Call& call, unsigned count, CUpointer_attribute* attributes,
                                   void** values);

template <typename Parameters>
CUresult set_node(Call& call, CUgraphNode /*node*/, const Parameters* parameters) {
  if (parameters == nullptr) return call();
  Parameters real = *parameters;
  call.substitute(parameters, &real);
  const CUresult result = realise(real.ctx, call.name());
  return result == CUDA_SUCCESS ? call() : result;
}

template <typename Parameters>
CUresult add_node(Call& call, CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                  const Parameters* parameters) {
  return set_node(call, nullptr, parameters);
}

template <typename Parameters>
CUresult set_instantiated_node(Call& call, CUgraphExec, CUgraphNode node,
                               const Parameters* parameters) {
  return set_node(call, node, parameters);
}

CUresult set_any_node(Call& call, CUgraphNode node, CUgraphNodeParams* parameters);

inline CUresult add_any_node(Call& call, CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                             CUgraphNodeParams* parameters) {
  return set_any_node(call, nullptr, parameters);
}

inline CUresult add_any_node_v2(Call& call, CUgraphNode*, CUgraph, const CUgraphNode*,
                                const CUgraphEdgeData*, size_t, CUgraphNodeParams* parameters) {
  return set_any_node(call, nullptr, parameters);
}

}  // namespace guard::hooks
