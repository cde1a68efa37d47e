// Stream-ordered allocation.
#pragma once

#include "shim/memory/pools.hpp"

namespace guard::hooks {

CUresult allocate_in_order(Call& call, CUdeviceptr* address, size_t bytes);
CUresult allocate_from_pool(Call& call, CUdeviceptr* address, size_t bytes, CUmemoryPool pool);

// A pool does not tell its device, so each is noted when the program gets it.
CUresult create_pool(Call& call, CUmemoryPool* pool, const CUmemPoolProps* properties);
CUresult get_device_pool(Call& call, CUmemoryPool* pool, CUdevice device);
CUresult get_pool_at(Call& call, CUmemoryPool* pool, CUmemLocation* location,
                     CUmemAllocationType type);

CUresult shrink_pool(Call& call);
CUresult shrink_graph_memory(Call& call, CUdevice device);

}  // namespace guard::hooks
