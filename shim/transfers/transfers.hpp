// The transfers that one call makes.
#pragma once

#include <array>
#include <optional>

#include "policies/operation.hpp"
#include "shim/check/call.hpp"

namespace guard {

// Where one end of a copy lies: a device, or the host.
using Place = int;
inline constexpr Place host = no_device;
inline constexpr Place pageable = host - 1;  // on the host too, where that is known to be so

// Once it is set, XLA's copies reach the driver after pjrt/ has judged them.
inline std::atomic<bool> pjrt_is_hooked{false};

class Transfers {
 public:
  // Adds a copy, if it is a transfer. A place is empty where the driver will reject the call.
  void add(std::optional<Place> to, std::optional<Place> from, uint64_t bytes);

  // Checks and counts them together. False if one is refused.
  [[nodiscard]] bool pass(std::string_view api, Layer layer = Layer::driver) const;

  // Makes the call unless one is refused. A copy that is only captured waits for its graph.
  CUresult make(Call& call) const;

  void add(const Transfers& others);
  [[nodiscard]] bool empty() const;

 private:
  [[nodiscard]] bool makes_host_wait(std::string_view api) const;

  struct Total {
    uint64_t count = 0;
    uint64_t bytes = 0;  // of the copies that are large enough to judge
    int device = no_device;
    uint64_t pageable_bytes = 0;
  };
  std::array<Total, directions.size()> totals_;
  uint64_t all_bytes_ = 0;  // of transfers and other copies alike
};

}  // namespace guard
