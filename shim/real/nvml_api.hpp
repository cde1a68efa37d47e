// The few parts of NVML that we hook. A CUDA toolkit need not hold nvml.h, so a test compares these
// with it instead.
#pragma once

enum NvmlResult : int {
  nvml_success = 0,
  nvml_invalid_argument = 2,
  nvml_not_found = 6,
  nvml_function_not_found = 13,
};

using NvmlDevice = struct NvmlOpaqueDevice*;

struct NvmlSizes {
  unsigned long long total, free, used;
};

struct NvmlSizesV2 {
  unsigned version;
  unsigned long long total, reserved, free, used;
};

inline constexpr unsigned nvml_longest_uuid = 96;

extern "C" {
NvmlResult nvmlDeviceGetCount(unsigned*);
NvmlResult nvmlDeviceGetCount_v2(unsigned*);
NvmlResult nvmlDeviceGetHandleByIndex(unsigned, NvmlDevice*);
NvmlResult nvmlDeviceGetHandleByIndex_v2(unsigned, NvmlDevice*);
NvmlResult nvmlDeviceGetHandleByPciBusId(const char*, NvmlDevice*);
NvmlResult nvmlDeviceGetHandleByPciBusId_v2(const char*, NvmlDevice*);
NvmlResult nvmlDeviceGetHandleBySerial(const char*, NvmlDevice*);
NvmlResult nvmlDeviceGetHandleByUUID(const char*, NvmlDevice*);
NvmlResult nvmlDeviceGetHandleByUUIDV(const void*, NvmlDevice*);
NvmlResult nvmlDeviceGetMemoryInfo(NvmlDevice, NvmlSizes*);
NvmlResult nvmlDeviceGetMemoryInfo_v2(NvmlDevice, NvmlSizesV2*);
NvmlResult nvmlDeviceGetUUID(NvmlDevice, char*, unsigned);
}
