// The part of NVML's ABI that the simulator serves. The CUDA toolkit need not hold nvml.h.
#pragma once

namespace cudasim::nvml {

enum Result : int {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kVersionMismatch = 25,
};

using Card = struct OpaqueCard*;

struct Memory {
  unsigned long long total, free, used;
};

struct MemoryV2 {
  unsigned version;
  unsigned long long total, reserved, free, used;
};

inline constexpr unsigned kMemoryV2 = sizeof(MemoryV2) | 2U << 24;

struct FieldValue {
  unsigned id, scope;
  long long timestamp, latency;
  int type;
  Result result;
  unsigned long long value;
};

inline constexpr unsigned kNvLinkCountField = 91;
inline constexpr int kUnsignedIntValue = 1;

// The members that every version has.
struct Fabric {
  unsigned version;
  unsigned char cluster[16] = {};
  Result status = kSuccess;
  unsigned clique = 0;
  unsigned char state = 0;  // not supported
};

struct Pci {
  char short_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

}  // namespace cudasim::nvml
