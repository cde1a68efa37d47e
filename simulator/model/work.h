// What a stream or a graph node can be asked to do, in the forms that graphs show to programs.
#pragma once

#include <memory>
#include <variant>

#include "model/addresses.h"

namespace cudasim {

struct GraphAllocation {
  CUDA_MEM_ALLOC_NODE_PARAMS parameters;
  std::shared_ptr<AddressRange> addresses;
};

struct GraphFree {
  CUdeviceptr address;
};

using Work =
    std::variant<std::monostate, CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS,
                 CUDA_HOST_NODE_PARAMS, GraphAllocation, GraphFree>;

// In the order of Work's alternatives.
inline constexpr CUgraphNodeType kNodeTypes[std::variant_size_v<Work>] = {
    CU_GRAPH_NODE_TYPE_EMPTY,   CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY,
    CU_GRAPH_NODE_TYPE_MEMSET,  CU_GRAPH_NODE_TYPE_HOST,   CU_GRAPH_NODE_TYPE_MEM_ALLOC,
    CU_GRAPH_NODE_TYPE_MEM_FREE};

// One end of a copy. `x` is in bytes.
struct End {
  CUmemorytype type;
  const void* host = nullptr;
  CUdeviceptr device = 0;
  CUarray array = nullptr;
  size_t x = 0, y = 0, z = 0, pitch = 0, height = 0;

  CUdeviceptr address() const { return type == CU_MEMORYTYPE_HOST ? address_of(host) : device; }
};

End source_of(const CUDA_MEMCPY3D& copy);
End target_of(const CUDA_MEMCPY3D& copy);

// Fails if the work's arguments are wrong, whatever memory exists when it runs.
void check(const CUDA_KERNEL_NODE_PARAMS& launch);

// These fail unless all the memory that the work touches exists now.
void check(const CUDA_MEMCPY3D& copy);
void check(const CUDA_MEMSET_NODE_PARAMS& fill);

void perform(const CUDA_MEMCPY3D& copy);
void perform(const CUDA_MEMSET_NODE_PARAMS& fill);
void perform(const Work& work);

size_t bytes_moved(const CUDA_MEMCPY3D& copy);

}  // namespace cudasim
