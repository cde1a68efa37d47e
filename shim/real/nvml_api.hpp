// The few parts of NVML that we hook. A CUDA toolkit need not hold nvml.h, so a test compares these
// with it instead.
#pragma once

enum NvmlResult : int {
  nvml_success = 0,
  nvml_invalid_argument = 2,
  nvml_not_found = 6,
  nvml_function_not_found = 13,
};

using NvmlCard = struct NvmlOpaqueCard*;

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
NvmlResult nvmlDeviceGetHandleByIndex(unsigned, NvmlCard*);
NvmlResult nvmlDeviceGetHandleByIndex_v2(unsigned, NvmlCard*);
NvmlResult nvmlDeviceGetHandleByPciBusId(const char*, NvmlCard*);
NvmlResult nvmlDeviceGetHandleByPciBusId_v2(const char*, NvmlCard*);
NvmlResult nvmlDeviceGetHandleBySerial(const char*, NvmlCard*);
NvmlResult nvmlDeviceGetHandleByUUID(const char*, NvmlCard*);
NvmlResult nvmlDeviceGetHandleByUUIDV(const void*, NvmlCard*);
NvmlResult nvmlDeviceGetMemoryInfo(NvmlCard, NvmlSizes*);
NvmlResult nvmlDeviceGetMemoryInfo_v2(NvmlCard, NvmlSizesV2*);
NvmlResult nvmlDeviceGetUUID(NvmlCard, char*, unsigned);
}
