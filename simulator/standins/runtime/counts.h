// Makes the counts of CUB's kernels read as zero. They size the results of `nonzero`, `unique` and
// `x[mask]`, and PyTorch takes one to print any tensor, so stale bytes there would end the program.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace standin {

// Which of a kernel's arguments is the address of its count, by its mangled name.
std::optional<size_t> find_count_argument(std::string_view kernel);

// After such a kernel's launch.
void note_count(const void* argument);

// Before any copy: whether it reads the count that this thread has just taken.
bool reads_count(const void* source, size_t bytes);

}  // namespace standin
