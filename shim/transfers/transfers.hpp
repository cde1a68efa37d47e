// The transfers that one call makes.
#pragma once

#include <array>
#include <optional>

#include "policies/operation.hpp"
#include "shim/check/call.hpp"

namespace guard {

struct Caller;

// Where one end of a copy lies: a device, or the host.
using Place = int;
inline constexpr Place host = no_device;
inline constexpr Place pageable = host - 1;  // host memory that is known not to be pinned

// pjrt/ sets this once it judges XLA's copies above the driver. The filter returns true if the copy
// in progress has already been charged to the budgets there.
using CopyFilter = bool (*)();
inline std::atomic<CopyFilter> copy_filter{nullptr};

class Transfers {
 public:
  // Adds a copy, if it is a transfer. A place is empty where the driver will reject the call.
  void add(std::optional<Place> to, std::optional<Place> from, uint64_t bytes);

  // Checks and counts the transfers together. Returns false if one is refused. `caller` is as
  // for `check`.
  [[nodiscard]] bool pass(std::string_view api, Layer layer = Layer::driver,
                          Caller* caller = nullptr) const;

  // Makes the call unless a transfer is refused. A captured copy is checked when its graph runs.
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
