#include "entry/implementations.h"
#include "machine/hardware.h"
#include "model/code.h"
#include "model/contexts.h"
#include "model/streams.h"
#include "values/operations.h"
#include "values/tracking.h"

namespace cudasim::api {

void cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                    CUstream handle, void** arguments, void** extra) {
  Stream& stream = use_stream(handle);
  CUcontext owner = the<Functions>().at(function).context;
  require(owner == nullptr || owner == stream.context, CUDA_ERROR_INVALID_HANDLE);

  CUDA_KERNEL_NODE_PARAMS launch{function, grid_x,       grid_y,    grid_z, block_x, block_y,
                                 block_z,  shared_bytes, arguments, extra,  nullptr, nullptr};
  check(launch);
  // The arguments are the caller's, and a captured launch outlives them.
  launch.kernelParams = launch.extra = nullptr;
  submit(stream, launch);
  if (stream.capture) {
    seal_operation();
  } else {
    track_launch(the<Functions>().at(function), arguments, extra);
  }
}

void cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                      void** extra) {
  require(given(config).numAttrs == 0 || config->attrs != nullptr);
  api::cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                      config->blockDimX, config->blockDimY, config->blockDimZ,
                      config->sharedMemBytes, config->hStream, arguments, extra);
}

void cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                               unsigned grid_z, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned shared_bytes, CUstream stream,
                               void** arguments) {
  use_stream(stream);
  int resident = 0;
  api::cuOccupancyMaxActiveBlocksPerMultiprocessor(
      &resident, function, static_cast<int>(block_x * block_y * block_z), shared_bytes);
  require(checked_product(size_t{grid_x} * grid_y, grid_z) <=
              static_cast<size_t>(resident) * kMultiprocessors,
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  api::cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                      stream, arguments, nullptr);
}

// Only a kernel reads the map. The address in it says which memory that kernel may write.
void cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType, cuuint32_t, void* address,
                            const cuuint64_t*, const cuuint64_t*, const cuuint32_t*,
                            const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle,
                            CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  given(map) = {{address_of(address)}};
}

void cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  require(function != nullptr);
  CUDA_HOST_NODE_PARAMS host{};
  host.fn = function;
  host.userData = data;
  submit(use_stream(stream), host);
}

}  // namespace cudasim::api
