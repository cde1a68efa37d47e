// The process's pools, and which allocation is in which.
#pragma once

#include <memory>

#include "shim/check/call.hpp"
#include "shim/memory/pool.hpp"

namespace guard {

// Null for a pool that is not charged here: the host's, or an imported one.
std::shared_ptr<Pool> find_pool(CUmemoryPool handle);

// A null handle stands for the device's graph memory.
std::shared_ptr<Pool> note_pool(CUmemoryPool handle, int device);
CUresult destroy_pool(Call& call, CUmemoryPool handle);

void record_pooled(uint64_t address, uint64_t bytes, const Pool& pool);

// Makes a call that frees what is at `address`, which may be in a pool.
CUresult release_pooled(Call& call, uint64_t address);

// The driver shrinks pools by itself, whenever the program waits.
void refresh_pools();

// Gives back a device's idle memory. An audit cannot, and returns how much there is.
uint64_t trim_pools(int device);

}  // namespace guard
