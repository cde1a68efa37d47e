#include "shim/graphs/plan.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "policies/pool_contents.hpp"
#include "shim/memory/limits.hpp"
#include "shim/real/driver.hpp"
#include "shim/real/libraries.hpp"
#include "shim/report/strict.hpp"
#include "shim/transfers/places.hpp"

namespace guard::hooks {
namespace {

constexpr CUgraphNode* only_count = nullptr;

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  size_t count = 0;
  GUARD_REAL(cuGraphGetNodes, graph, only_count, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0 && GUARD_REAL(cuGraphGetNodes, graph, nodes.data(), &count) != CUDA_SUCCESS)
    return {};
  return nodes;
}

struct Edges {
  std::vector<CUgraphNode> from;
  std::vector<CUgraphNode> to;
};

Edges edges_of(CUgraph graph) {
  // cuGraphGetEdges fails if the edges carry data, and its _v2 form needs CUDA 12.3.
  const auto ask = [graph](CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                           size_t* count) {
    return GUARD_REAL(cuGraphGetEdges_v2, graph, from, to, data, count) == CUDA_SUCCESS ||
           GUARD_REAL(cuGraphGetEdges, graph, from, to, count) == CUDA_SUCCESS;
  };
  size_t count = 0;
  if (!ask(only_count, only_count, nullptr, &count) || count == 0) return {};
  Edges edges{std::vector<CUgraphNode>(count), std::vector<CUgraphNode>(count)};
  std::vector<CUgraphEdgeData> data(count);
  return ask(edges.from.data(), edges.to.data(), data.data(), &count) ? edges : Edges{};
}

// Sorts the nodes topologically. Independent nodes keep the order in which they were added.
std::vector<CUgraphNode> nodes_in_order(CUgraph graph) {
  struct Links {
    size_t place = 0;
    size_t waits_for = 0;
    std::vector<CUgraphNode> next;
  };
  const std::vector<CUgraphNode> nodes = nodes_of(graph);
  const Edges edges = edges_of(graph);
  std::unordered_map<CUgraphNode, Links> links;
  for (size_t at = 0; at < edges.from.size(); ++at) {
    links[edges.from[at]].next.push_back(edges.to[at]);
    ++links[edges.to[at]].waits_for;
  }

  std::set<size_t> ready;
  for (size_t place = 0; place < nodes.size(); ++place) {
    links[nodes[place]].place = place;
    if (links[nodes[place]].waits_for == 0) ready.insert(place);
  }
  std::vector<CUgraphNode> ordered;
  while (!ready.empty()) {
    ordered.push_back(nodes[ready.extract(ready.begin()).value()]);
    for (CUgraphNode next : links[ordered.back()].next) {
      if (--links[next].waits_for == 0) ready.insert(links[next].place);
    }
  }
  return ordered;
}

// Simulates the nodes one at a time. If branches overlap at run time the true peak is higher, and
// the difference is charged after the launch.
class Planner {
 public:
  GraphPlan plan;

  void add_graph(CUgraph graph) {
    for (CUgraphNode node : nodes_in_order(graph)) {
      // A newer driver's answer may lie outside this build's enum.
      int type = CU_GRAPH_NODE_TYPE_EMPTY;
      CUgraph child = nullptr;
      GUARD_REAL(cuGraphNodeGetType, node, reinterpret_cast<CUgraphNodeType*>(&type));
      if (type > CU_GRAPH_NODE_TYPE_CONDITIONAL) add_newer_node(node, type);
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

  void add_newer_node(CUgraphNode node, int type) {
    CUgraphNodeParams parameters{};
    const bool is_read = GUARD_REAL(cuGraphNodeGetParams, node, &parameters) == CUDA_SUCCESS;
    const auto transfers = is_read ? transfers_of(parameters) : std::nullopt;
    if (!transfers) return cannot_guard("graph nodes of type " + std::to_string(type));
    if (!transfers->empty()) plan.copies.push_back({node, *transfers});
  }

  void add_allocation(CUgraphNode node) {
    CUDA_MEM_ALLOC_NODE_PARAMS request{};
    GUARD_REAL(cuGraphMemAllocNodeGetParams, node, &request);
    const auto device = limited_device(request.poolProps.location, request.poolProps.allocType);
    if (!device) return;
    plan.memory.leftovers[request.dptr] = {*device, request.bytesize};
    GraphMemory::Size& held = held_[*device];
    held = {saturating_add(held.asked, request.bytesize),
            saturating_add(held.taken, graph_footprint(request.bytesize))};
    GraphMemory::Size& peak = plan.memory.peaks[*device];
    peak = {std::max(peak.asked, held.asked), std::max(peak.taken, held.taken)};
  }

  void add_free(CUgraphNode node) {
    CUdeviceptr address = 0;
    GUARD_REAL(cuGraphMemFreeNodeGetParams, node, &address);
    if (const auto freed = plan.memory.leftovers.extract(address)) {
      const auto [device, bytes] = freed.mapped();
      held_[device].asked -= bytes;
      held_[device].taken -= graph_footprint(bytes);
    } else {
      plan.memory.frees.push_back(address);
    }
  }

  std::map<int, GraphMemory::Size> held_;
};

}  // namespace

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
