// Adding, reading and changing nodes, in graphs and in executable graphs. A node's addresses are
// checked when it runs, since they may be those of an allocation that the graph has yet to make.
#include <algorithm>

#include "entry/implementations.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/graphs.h"

namespace cudasim::api {
namespace {

template <typename Kind>
Kind& work_of(CUgraphNode node) {
  return given(std::get_if<Kind>(&the<Nodes>().at(node).work));
}

void add(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, size_t count,
         Work work) {
  require(node != nullptr);
  *node = add_node(graph, given_list(dependencies, count), std::move(work));
}

void add_child(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, size_t count,
               CUgraph child, CUgraphChildGraphNodeOwnership ownership) {
  const bool moved = ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
  require(moved || !has_memory_nodes(child), CUDA_ERROR_NOT_SUPPORTED);
  require(child != graph && !(moved && the<Graphs>().at(child).is_child));
  CUgraph owned = moved ? child : clone_graph(child);
  add(node, graph, dependencies, count, {});
  the<Nodes>().at(*node).child = owned;
  the<Graphs>().at(owned).is_child = true;
}

// The arguments are the caller's, and no kernel will read them.
template <typename Launch>
CUDA_KERNEL_NODE_PARAMS kernel_work(const Launch& from) {
  CUDA_KERNEL_NODE_PARAMS launch{from.func,      from.gridDimX,       from.gridDimY,
                                 from.gridDimZ,  from.blockDimX,      from.blockDimY,
                                 from.blockDimZ, from.sharedMemBytes, from.kernelParams,
                                 from.extra,     from.kern,           from.ctx};
  check(launch);
  launch.kernelParams = launch.extra = nullptr;
  return launch;
}

// For the kinds of node whose parameters can be changed.
Work changeable_work(const CUgraphNodeParams& node) {
  const auto& fill = node.memset;
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_EMPTY: return {};
    case CU_GRAPH_NODE_TYPE_KERNEL: return kernel_work(node.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY: return node.memcpy.copyParams;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return CUDA_MEMSET_NODE_PARAMS{fill.dst,         fill.pitch, fill.value,
                                     fill.elementSize, fill.width, fill.height};
    case CU_GRAPH_NODE_TYPE_HOST:
      require(node.host.fn != nullptr);
      return CUDA_HOST_NODE_PARAMS{node.host.fn, node.host.userData};
    default: fail(CUDA_ERROR_NOT_SUPPORTED);
  }
}

void replace(Work& work, const Work& replacement) {
  require(work.index() == replacement.index());
  work = replacement;
}

Work& step_of(CUgraphExec executable, CUgraphNode node) {
  auto& steps = the<Executables>().at(executable).steps;
  const auto found = std::ranges::find(steps, node, &Step::node);
  require(found != steps.end());
  return found->work;
}

}  // namespace

void cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                         size_t count) {
  add(node, graph, dependencies, count, {});
}

void cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                             size_t count, const CUDA_KERNEL_NODE_PARAMS* launch) {
  add(node, graph, dependencies, count, kernel_work(given(launch)));
}

void cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                          size_t count, const CUDA_MEMCPY3D* copy, CUcontext context) {
  given_or_current_context(context);
  call().line.bytes = bytes_moved(given(copy));
  add(node, graph, dependencies, count, *copy);
}

void cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                          size_t count, const CUDA_MEMSET_NODE_PARAMS* fill, CUcontext context) {
  given_or_current_context(context);
  add(node, graph, dependencies, count, given(fill));
}

void cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                        size_t count, const CUDA_HOST_NODE_PARAMS* host) {
  require(given(host).fn != nullptr);
  add(node, graph, dependencies, count, *host);
}

void cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, CUgraph child) {
  add_child(node, graph, dependencies, count, child, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE);
}

void cuGraphAddMemAllocNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                            size_t count, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  call().line.bytes = given(parameters).bytesize;
  add(node, graph, dependencies, count, plan_allocation(*parameters));
  parameters->dptr = work_of<GraphAllocation>(*node).parameters.dptr;
}

void cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                           size_t count, CUdeviceptr address) {
  add(node, graph, dependencies, count, plan_free(address));
}

void cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                    CUgraphNodeParams* parameters) {
  CUgraphNodeParams& asked = given(parameters);
  if (asked.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    add_child(node, graph, dependencies, count, asked.graph.graph, asked.graph.ownership);
  } else if (asked.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    api::cuGraphAddMemFreeNode(node, graph, dependencies, count, asked.free.dptr);
  } else if (asked.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
    CUDA_MEM_ALLOC_NODE_PARAMS allocation{asked.alloc.poolProps, nullptr, 0, asked.alloc.bytesize,
                                          0};
    api::cuGraphAddMemAllocNode(node, graph, dependencies, count, &allocation);
    asked.alloc.dptr = allocation.dptr;
  } else {
    add(node, graph, dependencies, count, changeable_work(asked));
  }
}

void cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                       const CUgraphEdgeData*, size_t count, CUgraphNodeParams* parameters) {
  api::cuGraphAddNode(node, graph, dependencies, count, parameters);
}

void cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType* type) {
  const Node& node = the<Nodes>().at(handle);
  given(type) = node.child != nullptr ? CU_GRAPH_NODE_TYPE_GRAPH : kNodeTypes[node.work.index()];
}

void cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* launch) {
  given(launch) = work_of<CUDA_KERNEL_NODE_PARAMS>(node);
}

void cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) {
  given(copy) = work_of<CUDA_MEMCPY3D>(node);
}

void cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* fill) {
  given(fill) = work_of<CUDA_MEMSET_NODE_PARAMS>(node);
}

void cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* host) {
  given(host) = work_of<CUDA_HOST_NODE_PARAMS>(node);
}

void cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  given(parameters) = work_of<GraphAllocation>(node).parameters;
}

void cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  given(address) = work_of<GraphFree>(node).address;
}

void cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  CUgraph child = the<Nodes>().at(node).child;
  require(child != nullptr);
  given(graph) = child;
}

void cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* parameters) {
  replace(the<Nodes>().at(node).work, changeable_work(given(parameters)));
}

void cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* launch) {
  replace(the<Nodes>().at(node).work, kernel_work(given(launch)));
}

void cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* copy) {
  replace(the<Nodes>().at(node).work, given(copy));
}

void cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill) {
  replace(the<Nodes>().at(node).work, given(fill));
}

void cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node,
                              CUgraphNodeParams* parameters) {
  replace(step_of(executable, node), changeable_work(given(parameters)));
}

void cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                       const CUDA_KERNEL_NODE_PARAMS* launch) {
  replace(step_of(executable, node), kernel_work(given(launch)));
}

void cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                    const CUDA_MEMCPY3D* copy, CUcontext context) {
  given_or_current_context(context);
  replace(step_of(executable, node), given(copy));
}

void cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                    const CUDA_MEMSET_NODE_PARAMS* fill, CUcontext context) {
  given_or_current_context(context);
  replace(step_of(executable, node), given(fill));
}

}  // namespace cudasim::api
