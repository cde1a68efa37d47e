// Stream-ordered allocation.
#pragma once

#include "shim/memory/pools.hpp"

namespace guard::hooks {

// Makes the request, unless the limit has no room for what the pool would grow by.
CUresult request_from(Pool& pool, const PoolRequest& request);

CUresult allocate_async(Call& call, CUdeviceptr* address, size_t bytes);
CUresult allocate_from_pool(Call& call, CUdeviceptr* address, size_t bytes, CUmemoryPool pool);

// The driver cannot be asked for a pool's device, so each is noted when the program gets it.
CUresult create_pool(Call& call, CUmemoryPool* pool, const CUmemPoolProps* properties);
CUresult get_device_pool(Call& call, CUmemoryPool* pool, CUdevice device);
CUresult get_pool_at(Call& call, CUmemoryPool* pool, CUmemLocation* location,
                     CUmemAllocationType type);

// The driver shrinks pools by itself whenever the program synchronises.
CUresult wait_and_refresh_pools(Call& call);
CUresult shrink_pool(Call& call);
CUresult shrink_graph_memory(Call& call, CUdevice device);

}  // namespace guard::hooks
