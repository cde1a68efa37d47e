// Comparing what a user typed with the words that we know.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace guard {

std::string_view trim(std::string_view text);

// Lower case, with `_` for `-`.
std::string fold(std::string_view word);

// The non-empty parts of `text`.
std::vector<std::string_view> split(std::string_view text, char separator = ' ');

// The word for a value, from a list in the order of its enum.
template <typename Enum>
std::string_view word_for(std::string_view list, Enum value) {
  return split(list)[static_cast<size_t>(value)];
}

std::string_view base_name(std::string_view path);

// Whether a blank-separated list holds `word`. A `*` in an item matches anything.
bool listed(std::string_view list, std::string_view word);

// The item of a blank-separated list that `typed` most likely misspells; empty if none is close.
std::string_view closest(std::string_view list, std::string_view typed);

// "a, b or c"
std::string alternatives(std::string_view list);

}  // namespace guard
