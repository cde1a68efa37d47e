#include "shim/startup/hooks.hpp"

#include "shim/process/watch.hpp"
#include "shim/startup/deferral.hpp"

namespace guard::hooks {
namespace {

CUcontext* context_in(CUgraphNodeParams& parameters) {
  switch (parameters.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return &parameters.kernel.ctx;
    case CU_GRAPH_NODE_TYPE_MEMCPY: return &parameters.memcpy.copyCtx;
    case CU_GRAPH_NODE_TYPE_MEMSET: return &parameters.memset.ctx;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP: return &parameters.memOp.ctx;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: return &parameters.conditional.ctx;
    default: return nullptr;
  }
}

void show(const Call& call, void* answer) {
  auto* context = static_cast<CUcontext*>(answer);
  if (context != nullptr && watch::any(watch::deferring)) {
    *context = handle_for_caller(call.caller(), *context);
  }
}

}  // namespace

CUresult return_context(Call& call, CUcontext* context) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) show(call, context);
  return result;
}

CUresult return_stream_context(Call& call, CUstream /*stream*/, CUcontext* context) {
  return return_context(call, context);
}

CUresult return_pointer_attribute(Call& call, void* value, CUpointer_attribute attribute) {
  return return_pointer_attributes(call, 1, &attribute, &value);
}

CUresult return_pointer_attributes(Call& call, unsigned count, CUpointer_attribute* attributes,
                                   void** values) {
  const CUresult result = call();
  for (unsigned at = 0; result == CUDA_SUCCESS && at < count; ++at) {
    if (attributes[at] == CU_POINTER_ATTRIBUTE_CONTEXT) show(call, values[at]);
  }
  return result;
}

// The driver writes answers into these parameters, so they are changed in place and put back.
CUresult set_any_node(Call& call, CUgraphNode /*node*/, CUgraphNodeParams* parameters) {
  CUcontext* context = parameters != nullptr ? context_in(*parameters) : nullptr;
  if (context == nullptr || !device_of_placeholder(*context)) return call();
  CUcontext placeholder = *context;
  CUresult result = run_deferred({.api = call.name(), .handle = context});
  if (result == CUDA_SUCCESS) result = call();
  *context = placeholder;
  return result;
}

}  // namespace guard::hooks
