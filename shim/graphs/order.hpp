// The order in which a graph's nodes can run.
#pragma once

#include <vector>

#include "shim/real/cuda_api.hpp"

namespace guard::hooks {

// Each node comes after those that it depends on, and otherwise where it was added.
std::vector<CUgraphNode> nodes_in_order(CUgraph graph);

}  // namespace guard::hooks
