// Memory made by cuMemCreate. It lives while a handle or a mapping refers to it.
#pragma once

#include <memory>
#include <optional>

#include "model/devices.h"
#include "model/storage.h"

namespace cudasim {

inline constexpr size_t kGranularity = size_t{2} << 20;

class Physical {
 public:
  Physical(const CUmemAllocationProp& properties, size_t bytes);
  ~Physical();
  Physical(const Physical&) = delete;
  Physical& operator=(const Physical&) = delete;

  const CUmemAllocationProp properties;
  const std::shared_ptr<Storage> storage;
  const std::optional<CUdevice> device;  // nothing for the host
  std::optional<Charge> charge;          // none if another process made it
  int file = -1;                         // holds the bytes once they are exported
};

// A new descriptor, which this or another process can import.
int export_physical(const std::shared_ptr<Physical>& physical);
std::shared_ptr<Physical> import_physical(int file);

}  // namespace cudasim
