#include "model/graph_memory.h"

#include <algorithm>
#include <map>

#include "model/pools.h"

namespace cudasim {

size_t graph_footprint(size_t bytes) {
  return round_up(bytes, bytes > kPoolChunk ? kPoolChunk : kAlignment);
}

void GraphMemory::begin_launch(size_t peak, size_t left, Mark mark) {
  const uint64_t beside = allocated() + unfinished(mark.stream);
  const uint64_t needed = checked_sum(beside, round_up(peak, kPoolChunk), CUDA_ERROR_OUT_OF_MEMORY);
  if (needed > reserved_) {
    charge_.resize(needed);
    reserved_ = needed;
  }
  const uint64_t kept = round_up(left, kPoolChunk);
  associated_ = std::max(associated_, needed - allocated() - kept);
  launches_.emplace_back(std::move(mark), round_up(peak, kPoolChunk) - kept);
  std::erase_if(allocated_, [](const auto& bytes) { return *bytes == 0; });
  allocated_.push_back(std::make_shared<size_t>(0));
  used_high = std::max(used_high, needed);
  reserved_high = std::max(reserved_high, reserved_);
}

std::shared_ptr<void> GraphMemory::claim(size_t bytes) {
  const size_t size = graph_footprint(bytes);
  *allocated_.back() += size;
  return {this, [of_launch = allocated_.back(), size](void*) { *of_launch -= size; }};
}

void GraphMemory::trim() {
  associated_ = unfinished();
  reserved_ = used();
  charge_.resize(reserved_);
}

uint64_t GraphMemory::used() const { return std::min(reserved_, allocated() + associated_); }

uint64_t GraphMemory::allocated() const {
  uint64_t total = 0;
  for (const auto& bytes : allocated_) total += round_up(*bytes, kPoolChunk);
  return total;
}

uint64_t GraphMemory::unfinished(uint64_t except_stream) {
  std::erase_if(launches_, [](const auto& launch) { return launch.first.is_finished(); });
  std::map<uint64_t, size_t> by_stream;
  for (const auto& [mark, bytes] : launches_) {
    by_stream[mark.stream] = std::max(by_stream[mark.stream], bytes);
  }
  uint64_t total = 0;
  for (const auto& [stream, bytes] : by_stream) total += stream != except_stream ? bytes : 0;
  return total;
}

GraphMemory& graph_memory(CUdevice device) {
  use_device(device);
  return the<std::map<CUdevice, GraphMemory>>().try_emplace(device, device).first->second;
}

}  // namespace cudasim
