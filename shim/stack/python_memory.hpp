// The two ways to read Python's objects without the GIL. Code that needs both takes one as a
// template's argument.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "shim/stack/interpreter.hpp"

namespace guard {

// For what the calling thread keeps alive.
struct OwnMemory {
  template <typename T = PythonObject>
  [[nodiscard]] T get(PythonObject object, int offset) const {
    return field<T>(object, offset);
  }
  [[nodiscard]] static std::string_view bytes(PythonObject start, size_t size) {
    return {start, size};
  }
};

// For what another thread keeps alive. That thread can go on at any moment, and free or unmap it,
// so the kernel makes copies. What is gone reads as zeros, or as whatever took its place.
class OtherThreadsMemory {
 public:
  template <typename T = PythonObject>
  T get(PythonObject object, int offset) {
    T value{};
    copy(reinterpret_cast<uintptr_t>(object) + offset, &value, sizeof value);
    return value;
  }

  // Valid as long as this object. Empty if the size cannot be right.
  std::string_view bytes(PythonObject start, size_t size);

 private:
  using Block = std::array<char, 512>;

  void copy(uintptr_t from, void* to, size_t size);

  std::map<uintptr_t, Block> blocks_;
  std::deque<std::string> texts_;
  size_t bytes_left_ = 8 << 20;
};

}  // namespace guard
