// What a launch of a graph allocates and transfers.
#pragma once

#include <map>
#include <vector>

#include "shim/transfers/transfers.hpp"

namespace guard::hooks {

struct GraphMemory {
  struct Size {
    uint64_t asked = 0;
    uint64_t taken = 0;  // with the driver's rounding
  };

  // By device, the most that its allocations hold at once.
  std::map<int, Size> peaks;

  // By address, the device and size of those that it does not free.
  std::map<CUdeviceptr, std::pair<int, uint64_t>> leftovers;

  // Tells one instance's memory from another's. The driver reuses handles, so they cannot serve.
  uint64_t id = 0;

  // The addresses that it frees for other graphs.
  std::vector<CUdeviceptr> frees;
};

struct GraphPlan {
  struct Copy {
    CUgraphNode node;
    Transfers transfers;
    bool is_enabled = true;
  };
  std::vector<Copy> copies;

  GraphMemory memory;

  [[nodiscard]] bool empty() const {
    return copies.empty() && memory.peaks.empty() && memory.frees.empty();
  }
  [[nodiscard]] Transfers transfers() const;
};

GraphPlan plan_of(CUgraph graph);

}  // namespace guard::hooks
