// A graph's copies and allocations are judged when it is launched, and it is refused whole. A scope
// may open at any time, so every graph is read when it is instantiated.
#pragma once

#include "shim/check/call.hpp"

namespace guard::hooks {

CUresult instantiate(Call& call, CUgraphExec* instance, CUgraph graph);
CUresult instantiate_with(Call& call, CUgraphExec* instance, CUgraph graph,
                          CUDA_GRAPH_INSTANTIATE_PARAMS* parameters);
CUresult update_graph(Call& call, CUgraphExec instance, CUgraph graph);
CUresult set_copy_node(Call& call, CUgraphExec instance, CUgraphNode node,
                       const CUDA_MEMCPY3D* shape);
CUresult set_any_instantiated_node(Call& call, CUgraphExec instance, CUgraphNode node,
                                   CUgraphNodeParams* parameters);
CUresult enable_node(Call& call, CUgraphExec instance, CUgraphNode node, unsigned is_enabled);
CUresult destroy_graph(Call& call, CUgraphExec instance);

CUresult upload_graph(Call& call, CUgraphExec instance);
CUresult launch_graph(Call& call, CUgraphExec instance);

}  // namespace guard::hooks
