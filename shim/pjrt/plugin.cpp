#include "shim/pjrt/plugin.hpp"

#include <string_view>

#include "policies/operation.hpp"

namespace guard::pjrt {

std::optional<int> place_of(Device device) { return ask<int>(Slot::device_number, device); }

std::optional<int> place_of(Memory memory) {
  const auto kind = ask<List<char>>(Slot::memory_kind, memory);
  if (kind && std::string_view(kind->items, kind->count).ends_with("host")) return no_device;
  const auto devices = ask<List<Device>>(Slot::memory_devices, memory);
  return devices && devices->count > 0 ? place_of(devices->items[0]) : std::nullopt;
}

std::optional<int> place_of(Buffer buffer) {
  return place_of(ask<Memory>(Slot::buffer_memory, buffer).value_or(nullptr));
}

std::optional<uint64_t> size_of(Buffer buffer) { return ask<uint64_t>(Slot::buffer_size, buffer); }

}  // namespace guard::pjrt
