#pragma once

#include <optional>
#include <string>

#include "policies/judge.hpp"

namespace guard {

// All that is said about a site's first occurrence.
struct Finding {
  uint64_t id;
  Operation operation;
  const Ruling& ruling;
  const Stack& stack;
  std::string setting;
  std::optional<std::string> device_uuid;
};

}  // namespace guard
