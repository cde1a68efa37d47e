// Sampling launches, copies, memsets and allocations to find storms: many tiny calls from one
// stack.
#pragma once

#include "policies/operation.hpp"
#include "policies/storms.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/cuda_api.hpp"

namespace guard {

struct StormCall {
  Work work;
  std::string_view api;
  bool is_tiny;
  uint64_t bytes;
  const void* kernel = nullptr;
  CUstream stream = nullptr;
};

inline StormCall copy_of(uint64_t bytes, std::string_view api, CUstream stream = nullptr) {
  return {Work::copy, api, bytes > 0 && bytes <= max_tiny_bytes, bytes, nullptr, stream};
}

void sample_for_storm(const StormCall& call);

// Call this before a graph is launched. A graph counts as many calls, so the few tiny ones around
// it are not a storm.
void weigh_graph_against_storms();

// Counts one call. If this returns true, the call must be passed to `sample_for_storm`.
inline bool is_sample_due() { return watch::any(watch::storms) && --watch::until_sample <= 0; }

inline void watch_for_storm(const StormCall& call) {
  if (is_sample_due()) sample_for_storm(call);
}

}  // namespace guard
