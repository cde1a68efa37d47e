// Who holds a device's memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace guard {

// A site with its user's line. None is ever destroyed.
struct NamedLine {
  std::string members;  // as JSON
  std::string label;    // as text
  bool has_user_site = false;
};

// The live allocations that one line made on one device through one library.
struct Holder {
  const NamedLine* place;
  std::string_view library;  // empty if the program called CUDA itself
  uint64_t bytes;
};

struct Holdings {
  std::vector<Holder> largest;  // in order
  uint64_t bytes = 0;           // of all the process's allocations on the device
};

}  // namespace guard
