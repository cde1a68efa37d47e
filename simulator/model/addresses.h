// Device addresses come from a part of the address space that Linux leaves unmapped, so a host
// access to device memory faults as it does on hardware. Freed addresses are reused at once.
#pragma once

#include <cstddef>

#include "model/cuda_api.h"

namespace cudasim {

inline constexpr CUdeviceptr kFirstDeviceAddress = 0x3000'0000'0000;
inline constexpr size_t kDeviceAddressCount = 0x2000'0000'0000;
inline constexpr size_t kAlignment = 512;

constexpr bool is_device_address(CUdeviceptr address) {
  return address - kFirstDeviceAddress < kDeviceAddressCount;
}

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

// A range of device addresses, taken for as long as this lives.
class AddressRange {
 public:
  explicit AddressRange(size_t bytes, size_t alignment = kAlignment);
  ~AddressRange();
  AddressRange(const AddressRange&) = delete;
  AddressRange& operator=(const AddressRange&) = delete;

  CUdeviceptr start() const { return start_; }
  size_t size() const { return size_; }

 private:
  CUdeviceptr start_;
  size_t size_;
};

}  // namespace cudasim
