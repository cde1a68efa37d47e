#pragma once

#include <cstdint>
#include <vector>

#include "model/cuda_api.h"

namespace cudasim {

struct Device {
  int index = 0;  // in the machine; a CUdevice counts only the visible ones
  uint64_t held = 0;
};

void start_driver();
bool driver_started();

// In a forked child: a driver that the parent started can be neither used nor started again.
void disown_driver();

std::vector<Device>& devices();

// Checks the ordinal and names it in the record.
Device& use_device(CUdevice ordinal);

// Bytes of a device's memory, held for as long as this lives.
class Charge {
 public:
  Charge(CUdevice device, uint64_t bytes) : device_(device) { resize(bytes); }
  ~Charge() { shrink(0); }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;

  // Fails, changing nothing, if the device has no room.
  void resize(uint64_t bytes);

 private:
  void shrink(uint64_t bytes) noexcept;

  CUdevice device_;
  uint64_t bytes_ = 0;
};

}  // namespace cudasim
