#include "shim/graphs/order.hpp"

#include <set>
#include <unordered_map>

#include "shim/real/libraries.hpp"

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
  // The first form refuses a graph whose edges carry data, and the second is new in CUDA 12.3.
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

}  // namespace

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

}  // namespace guard::hooks
