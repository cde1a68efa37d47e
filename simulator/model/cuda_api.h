// cuda.h with every version of every function declared under its exported name.
#pragma once

#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
#include <cuda.h>

#if CUDA_VERSION < 13020
// The 13.2 driver has these, and older headers do not.
extern "C" {
CUresult cuMemcpyWithAttributesAsync(CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes*,
                                     CUstream);
CUresult cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP*, unsigned long long, CUstream);
decltype(cuMemcpyWithAttributesAsync) cuMemcpyWithAttributesAsync_ptsz;
decltype(cuMemcpy3DWithAttributesAsync) cuMemcpy3DWithAttributesAsync_ptsz;
CUresult cuLaunchHostFunc_v2(CUstream, CUhostFn, void*, unsigned int);
decltype(cuLaunchHostFunc_v2) cuLaunchHostFunc_v2_ptsz;
}
#endif
#pragma GCC visibility pop
