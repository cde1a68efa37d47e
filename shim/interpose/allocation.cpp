// The library's own `new` and `delete`, which the program never sees. The C++ runtime's other forms
// call these.
#include <cstdlib>
#include <new>

#include "shim/host/reserve.hpp"
#include "shim/report/output.hpp"

namespace {

void* or_from_reserve(void* block, size_t size) {
  if (block == nullptr) block = guard::take_from_reserve(size);
  if (block != nullptr) return block;
  guard::print_line("error: the host is out of memory, and the guard's reserve is spent");
  std::abort();
}

void release(void* block) {
  if (!guard::return_to_reserve(block)) std::free(block);
}

}  // namespace

void* operator new(size_t size) { return or_from_reserve(std::malloc(size), size); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}

void* operator new(size_t size, std::align_val_t alignment) {
  return or_from_reserve(std::aligned_alloc(static_cast<size_t>(alignment), size), size);
}

void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, size_t /*size*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete(void* block, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  release(block);
}
