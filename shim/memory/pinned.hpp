// Pinned host memory. It is counted for the log, and never limited.
#pragma once

#include "shim/check/call.hpp"

namespace guard {

// What a context has pinned goes when it does.
void unpin_all_of(uint32_t generation);

}  // namespace guard

namespace guard::hooks {

CUresult allocate_pinned(Call& call, void** address, size_t bytes);
CUresult free_pinned(Call& call, void* address);
CUresult pin(Call& call, void* address, size_t bytes);
CUresult unpin(Call& call, void* address);

}  // namespace guard::hooks
