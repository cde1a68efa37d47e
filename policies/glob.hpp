// A shell pattern whose match costs at most its length times the text's.
#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

namespace guard {

class Glob {
 public:
  // `*`, `?`, `[a-z]`, `[!a-z]`, and a backslash before a letter that stands for itself.
  explicit Glob(std::string_view pattern);

  // Whether it matches the text to its end, from the start or from any `/` in its first `path_size`
  // bytes on.
  [[nodiscard]] bool matches(std::string_view text, size_t path_size) const;

 private:
  // Below these, a step is the byte that it matches; from `first_set` on, an index into `sets_`.
  enum : uint32_t { any_byte = 256, any_run, first_set };

  [[nodiscard]] bool accepts(uint32_t step, unsigned char byte) const;

  std::vector<uint32_t> steps_;
  std::vector<std::bitset<256>> sets_;
};

}  // namespace guard
