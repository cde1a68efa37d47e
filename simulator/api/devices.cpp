#include <climits>
#include <cstring>

#include "entry/implementations.h"
#include "machine/hardware.h"
#include "machine/settings.h"
#include "model/code.h"
#include "model/devices.h"
#include "model/errors.h"

namespace cudasim::api {
namespace {

void copy_text(char* buffer, int size, const std::string& text) {
  require(buffer != nullptr && size > 0);
  std::snprintf(buffer, size, "%s", text.c_str());
}

struct Attribute {
  CUdevice_attribute name;
  int value;
};

#define ATTRIBUTE(name, value) \
  { CU_DEVICE_ATTRIBUTE_##name, value }

// Those not listed are 0.
constexpr Attribute kAttributes[] = {
    ATTRIBUTE(MULTIPROCESSOR_COUNT, kMultiprocessors),
    ATTRIBUTE(WARP_SIZE, 32),
    ATTRIBUTE(MAX_THREADS_PER_BLOCK, kMostThreadsPerBlock),
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR, kMostThreadsPerMultiprocessor),
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR, kMostBlocksPerMultiprocessor),
    ATTRIBUTE(MAX_BLOCK_DIM_X, 1024),
    ATTRIBUTE(MAX_BLOCK_DIM_Y, 1024),
    ATTRIBUTE(MAX_BLOCK_DIM_Z, 64),
    ATTRIBUTE(MAX_GRID_DIM_X, INT_MAX),
    ATTRIBUTE(MAX_GRID_DIM_Y, 65535),
    ATTRIBUTE(MAX_GRID_DIM_Z, 65535),
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, 65536),
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536),
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, kDefaultSharedMemory),
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kMostSharedMemory),
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, kMostSharedMemory + 1024),
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK, 1024),
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY, 65536),
    ATTRIBUTE(L2_CACHE_SIZE, 50 << 20),
    ATTRIBUTE(CLOCK_RATE, 1980000),
    ATTRIBUTE(MEMORY_CLOCK_RATE, 2619000),
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH, 5120),
    ATTRIBUTE(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2),
    ATTRIBUTE(MAX_PITCH, INT_MAX),
    ATTRIBUTE(TEXTURE_ALIGNMENT, 512),
    ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT, 32),
    ATTRIBUTE(SURFACE_ALIGNMENT, 512),
    ATTRIBUTE(MAXIMUM_TEXTURE1D_WIDTH, 131072),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_WIDTH, 131072),
    ATTRIBUTE(MAXIMUM_TEXTURE2D_HEIGHT, 65536),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_WIDTH, 16384),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_HEIGHT, 16384),
    ATTRIBUTE(MAXIMUM_TEXTURE3D_DEPTH, 16384),
    ATTRIBUTE(ASYNC_ENGINE_COUNT, 3),
    ATTRIBUTE(GPU_OVERLAP, 1),
    ATTRIBUTE(CONCURRENT_KERNELS, 1),
    ATTRIBUTE(ECC_ENABLED, 1),
    ATTRIBUTE(UNIFIED_ADDRESSING, 1),
    ATTRIBUTE(CAN_MAP_HOST_MEMORY, 1),
    ATTRIBUTE(HOST_REGISTER_SUPPORTED, 1),
    ATTRIBUTE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1),
    ATTRIBUTE(MANAGED_MEMORY, 1),
    ATTRIBUTE(CONCURRENT_MANAGED_ACCESS, 1),
    ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED, 1),
    ATTRIBUTE(GLOBAL_L1_CACHE_SUPPORTED, 1),
    ATTRIBUTE(LOCAL_L1_CACHE_SUPPORTED, 1),
    ATTRIBUTE(COMPUTE_PREEMPTION_SUPPORTED, 1),
    ATTRIBUTE(COOPERATIVE_LAUNCH, 1),
    ATTRIBUTE(CLUSTER_LAUNCH, 1),
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED, 1),
    ATTRIBUTE(HOST_MEMORY_POOLS_SUPPORTED, 1),
    ATTRIBUTE(HOST_NUMA_MEMORY_POOLS_SUPPORTED, 1),
    ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    ATTRIBUTE(HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    ATTRIBUTE(HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    ATTRIBUTE(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1),
};

// Not the header's count, which depends on the toolkit that built us.
constexpr int kAttributeBound = 256;

}  // namespace

void cuDeviceGetCount(int* count) { given(count) = static_cast<int>(devices().size()); }

void cuDeviceGet(CUdevice* device, int ordinal) {
  use_device(ordinal);
  given(device) = ordinal;
}

void cuDeviceGetName(char* name, int size, CUdevice device) {
  use_device(device);
  copy_text(name, size, settings().name);
}

void cuDeviceGetUuid_v2(CUuuid* id, CUdevice device) {
  std::memcpy(given(id).bytes, uuid(use_device(device).index).data(), sizeof id->bytes);
}

void cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  copy_text(id, size, pci_bus_id(use_device(device).index));
}

void cuDeviceGetByPCIBusId(CUdevice* device, const char* id) {
  for (CUdevice ordinal = 0; ordinal < std::ssize(devices()); ++ordinal) {
    if (strcasecmp(pci_bus_id(devices()[ordinal].index).c_str(), &given(id)) == 0) {
      return api::cuDeviceGet(device, ordinal);
    }
  }
  fail(CUDA_ERROR_INVALID_DEVICE);
}

void cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  use_device(device);
  given(bytes) = settings().memory;
}

void cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  use_device(device);
  given(major) = settings().major;
  given(minor) = settings().minor;
}

void cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice device) {
  const int index = use_device(device).index;
  require(name > 0 && static_cast<int>(name) < kAttributeBound);
  given(value) = name == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? pci_bus(index) : 0;
  if (name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = settings().major;
  if (name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = settings().minor;
  for (const Attribute& attribute : kAttributes) {
    if (attribute.name == name) *value = attribute.value;
  }
}

}  // namespace cudasim::api
