// The operations that are in progress on each thread. interface.h describes them.
#pragma once

#include <cstdint>

#include "values/interface.h"

namespace cudasim {

struct Operation {
  unsigned flags = 0;
  uint64_t count = 0;
};

// The innermost one, or null.
Operation* current_operation();

// The same, but null unless it is sealed.
Operation* sealed_operation();

// Call this for each kernel. Returns false if the kernel belongs to no operation.
bool seal_operation();

}  // namespace cudasim
