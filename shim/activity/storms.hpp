// Looking for floods of tiny calls.
#pragma once

#include "policies/operation.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/cuda_api.hpp"

namespace guard {

struct Droplet {
  Work work;
  std::string_view api;
  bool is_tiny;
  uint64_t bytes;
  const void* kernel = nullptr;
  CUstream stream = nullptr;
};

void sample_for_storm(const Droplet& droplet);

inline void watch_for_storm(const Droplet& droplet) {
  if (watch::any(watch::storms) && --watch::until_sample <= 0) sample_for_storm(droplet);
}

}  // namespace guard
