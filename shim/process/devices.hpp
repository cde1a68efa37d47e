#pragma once

namespace guard {

// The size of every table that has a row for each device.
inline constexpr int most_devices = 128;

constexpr bool is_tracked(int device) { return device >= 0 && device < most_devices; }

}  // namespace guard
