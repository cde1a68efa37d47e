#include "shim/graphs/graphs.hpp"

#include <unordered_map>

#include "policies/sizes.hpp"
#include "shim/activity/budgets.hpp"
#include "shim/activity/launches.hpp"
#include "shim/graphs/plan.hpp"
#include "shim/host/locked.hpp"
#include "shim/memory/queued.hpp"
#include "shim/memory/stream_ordered.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/hooks.hpp"
#include "shim/transfers/places.hpp"

namespace guard::hooks {
namespace {

// Only graphs that allocate or transfer have a plan.
struct Plans {
  std::unordered_map<CUgraphExec, GraphPlan> by_instance;
  uint64_t last_memory_id = 0;
};

void set_plan(CUgraphExec instance, GraphPlan plan) {
  const Locked<Plans> plans;
  plans->by_instance.erase(instance);
  if (plan.empty()) return;
  plan.memory.id = ++plans->last_memory_id;
  plans->by_instance.emplace(instance, std::move(plan));
  watch::set(watch::graphs, true);
}

template <typename Action>
void with_plan(CUgraphExec instance, Action action) {
  const Locked<Plans> plans;
  const auto found = plans->by_instance.find(instance);
  if (found != plans->by_instance.end()) action(found->second);
}

template <typename Action>
void with_copy(CUgraphExec instance, CUgraphNode node, Action action) {
  with_plan(instance, [&](GraphPlan& plan) {
    for (GraphPlan::Copy& copy : plan.copies) {
      if (copy.node == node) action(copy);
    }
  });
}

// The driver lets a copy's size and addresses change, but not its direction.
void change_copy(CUgraphExec instance, CUgraphNode node, const Transfers& transfers) {
  with_copy(instance, node, [&](GraphPlan::Copy& copy) { copy.transfers = transfers; });
}

enum class Runs : bool { no, yes };

// Notes what the launch that has just been queued frees, and what it leaves allocated.
void note_launch(std::string_view api, const GraphMemory& memory, CUstream stream) {
  for (const CUdeviceptr address : memory.frees) release_graph_allocation(address, stream);
  uint64_t reused = 0;
  uint64_t left_over = 0;
  for (const auto& entry : memory.leftovers) {
    const uint64_t bytes = graph_footprint(entry.second.second);
    left_over += bytes;
    find_or_add_pool(nullptr, entry.second.first)->with_leftovers([&](GraphLeftovers& left) {
      reused += left.remove(entry.first);
      left.add(entry.first, bytes, memory.id);
    });
  }
  uint64_t most = 0;
  for (const auto& [device, peak] : memory.peaks) {
    mark_queued(device, stream, round_up(peak.taken, pool_step));
    most += peak.taken;
  }
  note_freed(reused);
  note_in_use(api, most);
  note_freed(saturating_sub(most, left_over));
}

// Charges the graph's memory to the limit of each device from `first` on, then makes the real call.
CUresult with_memory(Call& call, const GraphMemory& memory, Runs runs, int first = 0) {
  const auto peak = memory.peaks.lower_bound(first);
  if (peak == memory.peaks.end() || !watch::any(watch::memory)) {
    const CUresult result = call();
    if (result == CUDA_SUCCESS && runs == Runs::yes)
      note_launch(call.name(), memory, call.stream());
    return result;
  }
  const int device = peak->first;
  return request_from(*find_or_add_pool(nullptr, device),
                      {.api = call.name(),
                       .asked = peak->second.asked,
                       .bytes = peak->second.taken,
                       .make = [&] { return with_memory(call, memory, runs, device + 1); },
                       .graph = memory.id,
                       .stream = call.stream()});
}

GraphMemory memory_of(CUgraphExec instance) {
  GraphMemory memory;
  with_plan(instance, [&](const GraphPlan& plan) { memory = plan.memory; });
  return memory;
}

}  // namespace

CUresult instantiate(Call& call, CUgraphExec* instance, CUgraph graph) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) set_plan(*instance, plan_of(graph));
  return result;
}

CUresult instantiate_with(Call& call, CUgraphExec* instance, CUgraph graph,
                          CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  if (parameters == nullptr || (parameters->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) == 0) {
    return instantiate(call, instance, graph);
  }
  GraphPlan plan = plan_of(graph);
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  const CUresult result = with_memory(call, plan.memory, Runs::no);
  if (result == CUDA_SUCCESS) set_plan(*instance, std::move(plan));
  return result;
}

CUresult update_graph(Call& call, CUgraphExec instance, CUgraph graph) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  GraphPlan updated = plan_of(graph);
  // Later calls still name the nodes of the graph that was instantiated.
  with_plan(instance, [&](const GraphPlan& plan) {
    for (size_t at = 0; plan.copies.size() == updated.copies.size() && at < plan.copies.size();
         ++at) {
      updated.copies[at].node = plan.copies[at].node;
      updated.copies[at].is_enabled = plan.copies[at].is_enabled;
    }
  });
  set_plan(instance, std::move(updated));
  return result;
}

CUresult set_copy_node(Call& call, CUgraphExec instance, CUgraphNode node,
                       const CUDA_MEMCPY3D* shape) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  Transfers transfers;
  add_shape(transfers, *shape);
  change_copy(instance, node, transfers);
  return result;
}

CUresult set_any_instantiated_node(Call& call, CUgraphExec instance, CUgraphNode node,
                                   CUgraphNodeParams* parameters) {
  const CUresult result = set_any_node(call, node, parameters);
  if (result != CUDA_SUCCESS || !watch::any(watch::graphs)) return result;
  if (const auto transfers = transfers_of(*parameters)) change_copy(instance, node, *transfers);
  return result;
}

CUresult enable_node(Call& call, CUgraphExec instance, CUgraphNode node, unsigned is_enabled) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) {
    with_copy(instance, node, [&](GraphPlan::Copy& copy) { copy.is_enabled = is_enabled != 0; });
  }
  return result;
}

CUresult destroy_graph(Call& call, CUgraphExec instance) {
  set_plan(instance, {});
  return call();
}

CUresult upload_graph(Call& call, CUgraphExec instance) {
  return with_memory(call, memory_of(instance), Runs::no);
}

CUresult launch_graph(Call& call, CUgraphExec instance) {
  if (driver::is_capturing(call.stream())) return call();
  Transfers transfers;
  with_plan(instance, [&](const GraphPlan& plan) { transfers = plan.transfers(); });
  if (!transfers.pass(call.name())) return CUDA_ERROR_NOT_PERMITTED;
  count_launch(call.name(), call.stream());
  return with_memory(call, memory_of(instance), Runs::yes);
}

}  // namespace guard::hooks
