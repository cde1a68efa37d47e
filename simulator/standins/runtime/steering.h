// Notices an allocation whose size follows from a value that no kernel computed. PyTorch's
// `x[x > 0]`, for one, fetches a count and allocates that many elements.
#pragma once

#include <cstddef>

namespace standin {

// After a copy to the host has completed.
void note_download(const void* value, size_t bytes);

// Before an allocation. Warns once in a process.
void check_allocation(size_t bytes);

}  // namespace standin
