#pragma once

#include <cstdint>
#include <optional>

namespace cudasim {

struct RecordLine {
  const char* api = nullptr;
  int result = 0;
  std::optional<int> device;
  std::optional<uint64_t> bytes;
  std::optional<uint64_t> held;
  bool created = false;
};

// Appends the line to CUDASIM_RECORD, if that is set. May change errno.
void record(const RecordLine& line);

}  // namespace cudasim
