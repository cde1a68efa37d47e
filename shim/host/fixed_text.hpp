#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

namespace guard {

// A text buffer of fixed size, for what a signal handler may write. It takes printf's formats.
template <size_t size>
class FixedText {
 public:
  FixedText() = default;
  explicit FixedText(const char* format, auto... values) { add(format, values...); }

  FixedText& add(const char* format, auto... values) {
    used_ += std::snprintf(&text_[used_], size - used_, format, values...);
    used_ = std::min(used_, size - 1);
    return *this;
  }
  [[nodiscard]] std::string_view view() const { return {text_.data(), used_}; }
  [[nodiscard]] const char* c_str() const { return text_.data(); }

 private:
  std::array<char, size> text_{};
  size_t used_ = 0;
};

}  // namespace guard
