// No code is analysed, so every kernel looks small.
#include <algorithm>

#include "entry/implementations.h"
#include "machine/hardware.h"
#include "machine/settings.h"
#include "model/code.h"
#include "model/devices.h"

namespace cudasim::api {
namespace {

CUfunction as_function(CUkernel kernel) { return reinterpret_cast<CUfunction>(kernel); }

// CUB refuses an architecture that its library was not built for. A card runs the code of any
// earlier one of its generation, and nearly every library is built for the first.
int architecture() { return settings().major == 7 ? 75 : settings().major * 10; }

int default_attribute(CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMostThreadsPerBlock;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return architecture();
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return kDefaultSharedMemory;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return -1;
    default: return 0;
  }
}

}  // namespace

void cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  auto& attributes = the<Functions>().at(function).attributes;
  require(attribute < CU_FUNC_ATTRIBUTE_MAX);
  given(value) = attributes.emplace(attribute, default_attribute(attribute)).first->second;
}

void cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  auto& attributes = the<Functions>().at(function).attributes;
  require(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
          attribute < CU_FUNC_ATTRIBUTE_MAX && value <= kMostSharedMemory);
  attributes[attribute] = value;
}

void cuFuncSetCacheConfig(CUfunction function, CUfunc_cache cache) {
  the<Functions>().at(function);
  require(cache <= CU_FUNC_CACHE_PREFER_EQUAL);
}

void cuFuncGetName(const char** name, CUfunction function) {
  given(name) = the<Functions>().at(function).name.c_str();
}

void cuFuncGetModule(CUmodule* module, CUfunction function) {
  given(module) = the<Functions>().at(function).module;
}

void cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel,
                          CUdevice device) {
  use_device(device);
  api::cuFuncGetAttribute(value, attribute, as_function(kernel));
}

void cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                          CUdevice device) {
  use_device(device);
  api::cuFuncSetAttribute(as_function(kernel), attribute, value);
}

void cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache cache, CUdevice device) {
  use_device(device);
  api::cuFuncSetCacheConfig(as_function(kernel), cache);
}

void cuKernelGetName(const char** name, CUkernel kernel) {
  api::cuFuncGetName(name, as_function(kernel));
}

void cuKernelGetLibrary(CUlibrary* library, CUkernel kernel) {
  given(library) = the<Functions>().at(as_function(kernel)).library;
}

void cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                 size_t shared_bytes) {
  the<Functions>().at(function);
  require(threads > 0);
  const int by_memory = static_cast<int>(kMostSharedMemory / std::max<size_t>(shared_bytes, 1));
  const int by_threads =
      threads > kMostThreadsPerBlock ? 0 : kMostThreadsPerMultiprocessor / threads;
  given(blocks) = std::min({by_memory, by_threads, kMostBlocksPerMultiprocessor});
}

void cuOccupancyMaxPotentialBlockSize(int* grid, int* threads, CUfunction function,
                                      CUoccupancyB2DSize, size_t shared_bytes, int limit) {
  given(threads) = limit > 0 ? std::min(limit, kMostThreadsPerBlock) : kMostThreadsPerBlock;
  api::cuOccupancyMaxActiveBlocksPerMultiprocessor(grid, function, *threads, shared_bytes);
  *grid *= kMultiprocessors;
}

}  // namespace cudasim::api
