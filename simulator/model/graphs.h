#pragma once

#include <span>
#include <vector>

#include "model/handles.h"
#include "model/pools.h"
#include "model/work.h"

namespace cudasim {

struct Node {
  CUgraph graph = nullptr;
  Work work;
  CUgraph child = nullptr;  // owned; set in a child graph node, whose work is empty
  std::vector<CUgraphNode> dependencies;
  CUgraphNode cloned_from = nullptr;
};

struct Graph {
  std::vector<CUgraphNode> nodes;
  bool is_child = false;
};

struct Step {
  CUgraphNode node;
  Work work;
};

// A graph's work as it was when instantiated, in an order that respects its dependencies.
struct Executable {
  CUgraph graph = nullptr;
  std::vector<Step> steps;
  unsigned long long flags = 0;
};

using Nodes = Handles<CUgraphNode, Node, CUDA_ERROR_INVALID_VALUE>;
using Graphs = Handles<CUgraph, Graph, CUDA_ERROR_INVALID_VALUE>;
using Executables = Handles<CUgraphExec, Executable, CUDA_ERROR_INVALID_VALUE>;

CUgraphNode add_node(CUgraph graph, std::span<const CUgraphNode> dependencies, Work work);
// Whether it, or a child of it, allocates or frees.
bool has_memory_nodes(CUgraph graph);
CUgraph clone_graph(CUgraph original);
void destroy_graph(CUgraph graph);
Executable instantiate(CUgraph graph, unsigned long long flags);

// A graph allocation has its address from the start, and memory from each launch until it is freed.
GraphAllocation plan_allocation(const CUDA_MEM_ALLOC_NODE_PARAMS& parameters);
// Fails unless the address is that of a graph allocation.
GraphFree plan_free(CUdeviceptr address);
void commit(const GraphAllocation& allocation);
void free_graph_allocation(CUdeviceptr address);

}  // namespace cudasim
