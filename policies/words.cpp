#include "policies/words.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

namespace guard {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

unsigned char take_byte(std::string_view& pattern) {
  if (pattern.size() > 1 && pattern[0] == '\\') pattern.remove_prefix(1);
  const auto byte = static_cast<unsigned char>(pattern[0]);
  pattern.remove_prefix(1);
  return byte;
}

// Consumes the `[...]` set at the start of `pattern`, and returns whether it holds `byte`. If the
// set has no closing bracket, it consumes and returns nothing.
std::optional<bool> take_set(std::string_view& pattern, unsigned char byte) {
  std::string_view left = pattern.substr(1);
  const bool is_negated = left.starts_with('!') || left.starts_with('^');
  if (is_negated) left.remove_prefix(1);
  bool holds = false;
  for (bool is_first = true; !left.empty() && (is_first || left[0] != ']'); is_first = false) {
    const unsigned char low = take_byte(left);
    const bool is_range = left.size() > 1 && left[0] == '-' && left[1] != ']';
    if (is_range) left.remove_prefix(1);
    const unsigned char high = is_range ? take_byte(left) : low;
    holds |= low <= byte && byte <= high;
  }
  if (left.empty()) return std::nullopt;
  pattern = left.substr(1);
  return holds != is_negated;
}

// `unclosed` remembers how many bytes at the pattern's end close no set, to avoid scanning again.
bool take_match(std::string_view& pattern, unsigned char byte, size_t& unclosed) {
  if (pattern[0] == '[' && pattern.size() > unclosed) {
    if (const auto holds = take_set(pattern, byte)) return *holds;
    unclosed = pattern.size();
  }
  const bool is_wildcard = pattern[0] == '?';
  return take_byte(pattern) == byte || is_wildcard;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string fold(std::string_view word) {
  std::string folded(word);
  for (char& letter : folded) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    if (letter == '-') letter = '_';
  }
  return folded;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !matches_glob("*[!a-zA-Z0-9_]*", text);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// On a mismatch, backtrack only to the last `*`: it can match whatever an earlier one could.
bool matches_glob(std::string_view pattern, std::string_view text, size_t path_size) {
  std::string_view left = pattern;
  bool has_star = false;
  size_t unclosed = 0;
  for (size_t start = 0, at = 0; !left.empty() || at < text.size();) {
    if (left.starts_with('*')) {
      pattern = left = left.substr(1);
      if (left.empty()) return true;
      has_star = true;
      start = at;
    } else if (!left.empty() && at < text.size() && take_match(left, text[at], unclosed)) {
      ++at;
    } else {
      do {
        if (++start >= (has_star ? text.size() : path_size)) return false;
      } while (!has_star && text[start] != '/' && text[start - 1] != '/');
      left = pattern;
      at = start;
    }
  }
  return true;
}

bool matches_any_glob(Words patterns, std::string_view text) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [text](std::string_view pattern) { return matches_glob(pattern, text); });
}

std::string_view closest(std::span<const Word> list, std::string_view typed) {
  const std::string folded = fold(typed);
  std::string_view best;
  size_t best_distance = std::min<size_t>(3, (folded.size() + 2) / 2);
  for (const std::string_view item : list) {
    const size_t distance = edit_distance(folded, fold(item));
    if (distance >= best_distance) continue;
    best = item;
    best_distance = distance;
  }
  return best;
}

std::string alternatives(std::span<const Word> items) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 == items.size() ? " or " : ", ";
    text += items[i];
  }
  return text;
}

}  // namespace guard
