#include "shim/hooks/driver/allocations.hpp"

#include "shim/report/text.hpp"
#include "shim/state/configuration.hpp"
#include "shim/state/counters.hpp"

namespace guard::hooks {

CUresult allocate_managed(Call& call) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS) count(Counter::allocations);
  return result;
}

CUresult allocate_unlimited(Call& call) {
  if (settings().memory_limit) {
    warn("GUARD_MEMORY_LIMIT does not count memory from " + std::string(call.name()));
  }
  return allocate_managed(call);
}

CUresult free_memory(Call& call, CUdeviceptr address) { return release_allocation(call, address); }

}  // namespace guard::hooks
