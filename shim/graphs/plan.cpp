#include "shim/graphs/plan.hpp"

#include <algorithm>

#include "shim/graphs/order.hpp"
#include "shim/real/driver.hpp"
#include "shim/real/libraries.hpp"
#include "shim/transfers/places.hpp"

namespace guard::hooks {
namespace {

// Where branches overlap at run time the true peak is higher, and is charged after the launch.
class Planner {
 public:
  GraphPlan plan;

  void add_graph(CUgraph graph) {
    for (CUgraphNode node : nodes_in_order(graph)) {
      CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
      CUgraph child = nullptr;
      GUARD_REAL(cuGraphNodeGetType, node, &type);
      if (type == CU_GRAPH_NODE_TYPE_MEMCPY) add_copy(node);
      if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) add_allocation(node);
      if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) add_free(node);
      if (type == CU_GRAPH_NODE_TYPE_GRAPH) GUARD_REAL(cuGraphChildGraphNodeGetGraph, node, &child);
      if (child != nullptr) add_graph(child);
    }
  }

 private:
  void add_copy(CUgraphNode node) {
    CUDA_MEMCPY3D shape{};
    Transfers transfers;
    if (GUARD_REAL(cuGraphMemcpyNodeGetParams, node, &shape) == CUDA_SUCCESS)
      add_shape(transfers, shape);
    if (!transfers.empty()) plan.copies.push_back({node, transfers});
  }

  void add_allocation(CUgraphNode node) {
    CUDA_MEM_ALLOC_NODE_PARAMS request{};
    GUARD_REAL(cuGraphMemAllocNodeGetParams, node, &request);
    const auto device = limited_device(request.poolProps.location, request.poolProps.allocType);
    if (!device) return;
    plan.memory.leftovers[request.dptr] = {*device, request.bytesize};
    held_[*device] = sum(held_[*device], request.bytesize);
    plan.memory.peaks[*device] = std::max(plan.memory.peaks[*device], held_[*device]);
  }

  void add_free(CUgraphNode node) {
    CUdeviceptr address = 0;
    GUARD_REAL(cuGraphMemFreeNodeGetParams, node, &address);
    if (const auto freed = plan.memory.leftovers.extract(address))
      held_[freed.mapped().first] -= freed.mapped().second;
  }

  std::map<int, uint64_t> held_;
};

}  // namespace

uint64_t GraphMemory::left_on(int device) const {
  uint64_t bytes = 0;
  for (const auto& [address, leftover] : leftovers) {
    if (leftover.first == device && driver::whereabouts_of(address).device) {
      bytes = sum(bytes, leftover.second);
    }
  }
  return bytes;
}

Transfers GraphPlan::transfers() const {
  Transfers all;
  for (const Copy& copy : copies) {
    if (copy.is_enabled) all.add(copy.transfers);
  }
  return all;
}

GraphPlan plan_of(CUgraph graph) {
  Planner planner;
  if (graph != nullptr) planner.add_graph(graph);
  return std::move(planner.plan);
}

}  // namespace guard::hooks
