// Graphs and their edges. Every edge is of the default kind.
#include "model/graphs.h"

#include <algorithm>

#include "entry/implementations.h"

namespace cudasim::api {
namespace {

using NodeList = std::vector<CUgraphNode>;

// With no room given, only counts.
void hand_out(const NodeList& nodes, CUgraphNode* room, CUgraphEdgeData* edges, size_t* count) {
  const size_t capacity = room != nullptr ? given(count) : 0;
  for (size_t index = 0; index < capacity; ++index) {
    room[index] = index < nodes.size() ? nodes[index] : nullptr;
    if (edges != nullptr) edges[index] = {};
  }
  given(count) = room != nullptr ? std::min(capacity, nodes.size()) : nodes.size();
}

bool depends_on(CUgraphNode node, CUgraphNode earlier) {
  return std::ranges::count(the<Nodes>().at(node).dependencies, earlier) != 0;
}

}  // namespace

void cuGraphCreate(CUgraph* graph, unsigned flags) {
  require(graph != nullptr && flags == 0);
  *graph = the<Graphs>().add({});
}

void cuGraphDestroy(CUgraph graph) {
  require(!the<Graphs>().at(graph).is_child);
  destroy_graph(graph);
}

void cuGraphClone(CUgraph* clone, CUgraph original) {
  require(clone != nullptr);
  *clone = clone_graph(original);
}

void cuGraphNodeFindInClone(CUgraphNode* twin, CUgraphNode original, CUgraph clone) {
  const NodeList& nodes = the<Graphs>().at(clone).nodes;
  const auto found = std::ranges::find(
      nodes, original, [](CUgraphNode node) { return the<Nodes>().at(node).cloned_from; });
  require(original != nullptr && found != nodes.end());
  given(twin) = *found;
}

void cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  hand_out(the<Graphs>().at(graph).nodes, nodes, nullptr, count);
}

void cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  NodeList roots = the<Graphs>().at(graph).nodes;
  std::erase_if(roots,
                [](CUgraphNode node) { return !the<Nodes>().at(node).dependencies.empty(); });
  hand_out(roots, nodes, nullptr, count);
}

void cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* edges,
                        size_t* count) {
  require((from == nullptr) == (to == nullptr));
  NodeList starts;
  NodeList ends;
  for (CUgraphNode node : the<Graphs>().at(graph).nodes) {
    for (CUgraphNode earlier : the<Nodes>().at(node).dependencies) {
      starts.push_back(earlier);
      ends.push_back(node);
    }
  }
  size_t capacity = given(count);
  hand_out(starts, from, edges, &capacity);
  hand_out(ends, to, nullptr, count);
}

void cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  api::cuGraphGetEdges_v2(graph, from, to, nullptr, count);
}

void cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges,
                                   size_t* count) {
  hand_out(the<Nodes>().at(node).dependencies, nodes, edges, count);
}

void cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  api::cuGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}

void cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges,
                                     size_t* count) {
  NodeList later = the<Graphs>().at(the<Nodes>().at(node).graph).nodes;
  std::erase_if(later, [&](CUgraphNode other) { return !depends_on(other, node); });
  hand_out(later, nodes, edges, count);
}

void cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  api::cuGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}

void cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                               const CUgraphEdgeData*, size_t count) {
  require(count == 0 || (from != nullptr && to != nullptr));
  for (size_t index = 0; index < count; ++index) {
    Node& later = the<Nodes>().at(to[index]);
    require(later.graph == graph && the<Nodes>().at(from[index]).graph == graph);
    require(from[index] != to[index] && !depends_on(to[index], from[index]));
    later.dependencies.push_back(from[index]);
  }
}

void cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                            size_t count) {
  api::cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}

void cuGraphDestroyNode(CUgraphNode handle) {
  const Node& node = the<Nodes>().at(handle);
  require(!has_memory_nodes(node.graph), CUDA_ERROR_NOT_SUPPORTED);
  NodeList& nodes = the<Graphs>().at(node.graph).nodes;
  std::erase(nodes, handle);
  for (CUgraphNode other : nodes) std::erase(the<Nodes>().at(other).dependencies, handle);
  if (node.child != nullptr) destroy_graph(node.child);
  the<Nodes>().remove(handle);
}

}  // namespace cudasim::api
