// The memory that a device keeps for graphs' allocations. Only cuDeviceGraphMemTrim shrinks it.
#pragma once

#include <memory>
#include <vector>

#include "model/devices.h"
#include "model/progress.h"

namespace cudasim {

// An allocation larger than a chunk starts a chunk of its own, and smaller ones lie side by side.
size_t graph_footprint(size_t bytes);

// Launches on one stream share memory, and unfinished launches on different streams do not.
class GraphMemory {
 public:
  explicit GraphMemory(CUdevice device) : charge_(device, 0) {}

  // Makes room for a launch that holds `peak` bytes at once and leaves `left` of them allocated.
  void begin_launch(size_t peak, size_t left, Mark mark);
  // An allocation of that launch, which counts until the result is dropped.
  std::shared_ptr<void> claim(size_t bytes);
  void trim();

  uint64_t reserved() const { return reserved_; }
  // What a graph frees itself stays associated with it, and so counts as used.
  uint64_t used() const;

  uint64_t used_high = 0;
  uint64_t reserved_high = 0;

 private:
  uint64_t allocated() const;
  uint64_t unfinished(uint64_t except_stream = 0);

  Charge charge_;
  uint64_t reserved_ = 0;
  uint64_t associated_ = 0;
  std::vector<std::shared_ptr<size_t>> allocated_;  // the bytes that each launch still has
  std::vector<std::pair<Mark, size_t>> launches_;   // with the bytes that each frees itself
};

GraphMemory& graph_memory(CUdevice device);

}  // namespace cudasim
