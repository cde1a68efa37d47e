// Lists of words, globs, and comparing what a user typed with the words that we know.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace guard {

// g++ 12 cannot make a constant list of string_views from literals, unless it is told their
// lengths.
struct Word : std::string_view {
  template <size_t size>
  constexpr Word(const char (&literal)[size]) : std::string_view(literal, size - 1) {}
  constexpr Word(std::string_view text) : std::string_view(text) {}
};

// A constant list: `constexpr Words sizes = {"small", "large"};`
using Words = std::initializer_list<Word>;

std::string_view trim(std::string_view text);

// Converts to lower case, and replaces `-` with `_`.
std::string fold(std::string_view word);

// Tests for one or more ASCII letters, digits and `_`, whatever the program's locale.
bool is_identifier(std::string_view text);

// The non-empty parts of `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

// The word for a value, from a list in the order of its enum.
template <typename Enum>
std::string_view word_for(Words list, Enum value) {
  return std::data(list)[static_cast<size_t>(value)];
}

std::string_view base_name(std::string_view path);

// Matches a shell pattern with `*`, `?`, `[a-z]`, `[!a-z]` and `\` escapes. The match must reach
// the end of the text, and begin at its start or at any `/` in the first `path_size` bytes. The
// cost is at most the product of the two lengths.
bool matches_glob(std::string_view pattern, std::string_view text, size_t path_size = 0);
bool matches_any_glob(Words patterns, std::string_view text);

// The item that `typed` most likely misspells; empty if none is close.
std::string_view closest(std::span<const Word> list, std::string_view typed);

// Joins the items as "a, b or c".
std::string alternatives(std::span<const Word> items);

}  // namespace guard
