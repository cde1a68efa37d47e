// What a launch of a graph allocates and transfers.
#pragma once

#include <map>
#include <vector>

#include "shim/checks/transfers.hpp"

namespace guard::hooks {

struct GraphPlan {
  struct Copy {
    CUgraphNode node;
    Transfers transfers;
    bool is_enabled = true;
  };
  std::vector<Copy> copies;

  // By device, the most that its allocations hold at once.
  std::map<int, uint64_t> peaks;

  // Tells one instance's memory from another's. Handles will not do: the driver reuses them.
  uint64_t memory_id = 0;

  [[nodiscard]] bool empty() const { return copies.empty() && peaks.empty(); }
  [[nodiscard]] Transfers transfers() const;
};

GraphPlan plan_of(CUgraph graph);

}  // namespace guard::hooks
