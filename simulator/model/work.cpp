#include "model/work.h"

#include <climits>

#include "model/call.h"
#include "model/code.h"
#include "model/graphs.h"

namespace cudasim {
namespace {

struct Performer {
  void operator()(std::monostate) const {}
  void operator()(const CUDA_KERNEL_NODE_PARAMS&) const {}
  void operator()(const CUDA_MEMCPY3D& copy) const { perform(copy); }
  void operator()(const CUDA_MEMSET_NODE_PARAMS& fill) const { perform(fill); }
  void operator()(const CUDA_HOST_NODE_PARAMS& host) const {
    call().callbacks.emplace_back([host] { host.fn(host.userData); });
  }
  void operator()(const GraphAllocation& allocation) const { commit(allocation); }
  void operator()(const GraphFree& free) const { free_graph_allocation(free.address); }
};

bool within(uint64_t count, uint64_t most) { return count >= 1 && count <= most; }

}  // namespace

void check(const CUDA_KERNEL_NODE_PARAMS& launch) {
  the<Functions>().at(launch.func != nullptr ? launch.func
                                             : reinterpret_cast<CUfunction>(launch.kern));
  require(within(launch.gridDimX, INT_MAX) && within(launch.gridDimY, 65535) &&
          within(launch.gridDimZ, 65535));
  require(within(launch.blockDimZ, 64) &&
          within(checked_product(uint64_t{launch.blockDimX} * launch.blockDimY, launch.blockDimZ),
                 kMostThreadsPerBlock));
  require(launch.sharedMemBytes <= kMostSharedMemory);
  require(launch.kernelParams == nullptr || launch.extra == nullptr);
}

void perform(const Work& work) { std::visit(Performer{}, work); }

}  // namespace cudasim
