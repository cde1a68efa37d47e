#include "model/graphs.h"

#include <algorithm>
#include <set>

#include "model/graph_memory.h"
#include "model/memory.h"

namespace cudasim {
namespace {

using Planned = std::map<CUdeviceptr, std::weak_ptr<AddressRange>>;

void append_steps(CUgraph graph, Executable& executable) {
  std::vector<CUgraphNode> waiting = the<Graphs>().at(graph).nodes;
  std::set<CUgraphNode> done;
  const auto take_if_ready = [&](CUgraphNode handle) {
    const Node& node = the<Nodes>().at(handle);
    for (CUgraphNode dependency : node.dependencies) {
      if (!done.contains(dependency)) return false;
    }
    if (node.child != nullptr) append_steps(node.child, executable);
    executable.steps.push_back({handle, node.work});
    done.insert(handle);
    return true;
  };
  while (!waiting.empty()) {
    const bool acyclic = std::erase_if(waiting, take_if_ready) != 0;
    require(acyclic);
  }
}

}  // namespace

CUgraphNode add_node(CUgraph graph, std::span<const CUgraphNode> dependencies, Work work) {
  Graph& owner = the<Graphs>().at(graph);
  for (CUgraphNode dependency : dependencies) require(the<Nodes>().at(dependency).graph == graph);
  if (const auto* free = std::get_if<GraphFree>(&work)) {
    for (CUgraphNode node : owner.nodes) {
      const auto* earlier = std::get_if<GraphFree>(&the<Nodes>().at(node).work);
      require(earlier == nullptr || earlier->address != free->address);
    }
  }
  owner.nodes.push_back(the<Nodes>().add(
      {graph, std::move(work), nullptr, {dependencies.begin(), dependencies.end()}}));
  return owner.nodes.back();
}

bool has_memory_nodes(CUgraph graph) {
  return std::ranges::any_of(the<Graphs>().at(graph).nodes, [](CUgraphNode handle) {
    const Node& node = the<Nodes>().at(handle);
    return holds_alternative<GraphAllocation>(node.work) ||
           holds_alternative<GraphFree>(node.work) ||
           (node.child != nullptr && has_memory_nodes(node.child));
  });
}

CUgraph clone_graph(CUgraph original) {
  require(!has_memory_nodes(original), CUDA_ERROR_NOT_SUPPORTED);
  const std::vector<CUgraphNode>& nodes = the<Graphs>().at(original).nodes;
  CUgraph clone = the<Graphs>().add({});
  std::map<CUgraphNode, CUgraphNode> twins;
  for (CUgraphNode node : nodes) twins[node] = add_node(clone, {}, the<Nodes>().at(node).work);
  for (const auto& [handle, twin_handle] : twins) {
    const Node& node = the<Nodes>().at(handle);
    Node& twin = the<Nodes>().at(twin_handle);
    twin.cloned_from = handle;
    if (node.child != nullptr) {
      twin.child = clone_graph(node.child);
      the<Graphs>().at(twin.child).is_child = true;
    }
    for (CUgraphNode before : node.dependencies) twin.dependencies.push_back(twins.at(before));
  }
  return clone;
}

void destroy_graph(CUgraph graph) {
  for (CUgraphNode node : the<Graphs>().at(graph).nodes) {
    CUgraph child = the<Nodes>().at(node).child;
    if (child != nullptr) destroy_graph(child);
    the<Nodes>().remove(node);
  }
  the<Graphs>().remove(graph);
}

Executable instantiate(CUgraph graph, unsigned long long flags) {
  Executable executable{graph, {}, flags};
  append_steps(graph, executable);
  return executable;
}

GraphAllocation plan_allocation(const CUDA_MEM_ALLOC_NODE_PARAMS& parameters) {
  require(parameters.bytesize != 0 && device_at(parameters.poolProps.location).has_value());
  GraphAllocation allocation{parameters, std::make_shared<AddressRange>(parameters.bytesize)};
  allocation.parameters.dptr = allocation.addresses->start();
  allocation.parameters.accessDescs = nullptr;
  allocation.parameters.accessDescCount = 0;
  the<Planned>()[allocation.parameters.dptr] = allocation.addresses;
  return allocation;
}

GraphFree plan_free(CUdeviceptr address) {
  const auto planned = the<Planned>().find(address);
  require(planned != the<Planned>().end() && !planned->second.expired());
  return {address};
}

void commit(const GraphAllocation& allocation) {
  const CUDA_MEM_ALLOC_NODE_PARAMS& planned = allocation.parameters;
  Region region = unplaced_region(Origin::kGraph, planned.poolProps.location.id, planned.bytesize);
  region.start = planned.dptr;
  region.claim = graph_memory(region.device).claim(region.size);
  region.addresses = allocation.addresses;
  add_region(std::move(region));
}

void free_graph_allocation(CUdeviceptr address) {
  const Region& region = region_starting_at(address);
  require(region.origin == Origin::kGraph);
  free_region(region);
}

}  // namespace cudasim
