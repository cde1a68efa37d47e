// Which devices a process sees, and which of them it may use.
#pragma once

#include <functional>
#include <vector>

#include "policies/values.hpp"

namespace guard {

using Lookup = std::function<std::optional<std::string_view>(std::string_view name)>;

// How many of these cards the driver will show under CUDA_VISIBLE_DEVICES. Empty where NVIDIA's
// documentation leaves a doubt.
std::optional<int> count_visible(std::optional<std::string_view> variable,
                                 const std::vector<std::string>& uuids);

struct DeviceChoice {
  std::vector<int> listed;
  bool by_local_rank = false;

  [[nodiscard]] bool is_all() const { return listed.empty() && !by_local_rank; }
};
Outcome read_devices(std::string_view text, DeviceChoice& choice);

struct AllowedDevices {
  std::vector<int> devices;
  std::string source;   // the launcher's variable and its value
  Outcome mistake;      // the choice names no device
  std::string warning;  // it was adjusted to fit
};
AllowedDevices allowed_devices(const DeviceChoice& choice, int visible, const Lookup& environment);

}  // namespace guard
