// What NVML says of the machine, which it can tell without starting the driver.
#pragma once

#include <string>
#include <vector>

namespace guard {

struct Inventory {
  std::vector<std::string> uuids;
  int cuda_version = 0;
  std::string_view doubt = {};  // why the driver might say otherwise
};

// Asked once. This is the one library of CUDA's that the guard loads by itself.
const Inventory& inventory();

}  // namespace guard
