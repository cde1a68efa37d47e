// A pool under the names that RMM gives its own. RMM itself has a static runtime, which the
// simulator cannot serve.
#include <cuda.h>

namespace rmm::mr::detail {

struct pool_memory_resource_impl {
  static int expand(int bytes) {
    CUdeviceptr address = 0;
    return cuMemAlloc(&address, bytes);
  }
  static int initialize_pool(int bytes) { return expand(bytes); }
};

}  // namespace rmm::mr::detail

using Pool = rmm::mr::detail::pool_memory_resource_impl;
extern "C" int create(int bytes) { return Pool::initialize_pool(bytes); }
extern "C" int grow(int bytes) { return Pool::expand(bytes); }
