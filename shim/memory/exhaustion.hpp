// When a device's memory runs out: the finding, and who holds the memory.
#pragma once

#include "shim/check/call.hpp"

namespace guard {

// When the library loads.
void watch_for_exhaustion();

// After the driver itself has answered CUDA_ERROR_OUT_OF_MEMORY.
void check_out_of_memory(const Call& call);

}  // namespace guard
