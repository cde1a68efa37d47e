// How the driver's own work changes what is uncomputed, and how a read of that is reported.
#pragma once

#include "model/code.h"
#include "values/contents.h"

namespace cudasim {

// Call these before the work. Each returns whether the bytes are still to be written.
bool track_copy(CUdeviceptr target, CUdeviceptr source, size_t bytes);
bool track_fill(CUdeviceptr start, size_t bytes, bool is_zero);

// For a kernel that runs now, with cuLaunchKernel's arguments.
void track_launch(const Function& kernel, void** arguments, void** extra);
void track_kernel_in_graph();

}  // namespace cudasim
