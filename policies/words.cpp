#include "policies/words.hpp"

#include <algorithm>
#include <numeric>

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

bool matches(std::string_view pattern, std::string_view word) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return word == pattern;
  if (!word.starts_with(pattern.substr(0, star))) return false;
  // Each part between two stars is best matched as early as it can be.
  for (; star != std::string_view::npos; star = pattern.find('*')) {
    const size_t at = word.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return false;
    word.remove_prefix(at + star);
    pattern.remove_prefix(star + 1);
  }
  return word.ends_with(pattern);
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

bool matches_any_glob(Words patterns, std::string_view text) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [text](std::string_view pattern) { return matches(pattern, text); });
}

bool listed(std::string_view list, std::string_view word) {
  while (!list.empty()) {
    const size_t end = std::min(list.find(' '), list.size());
    if (end > 0 && matches(list.substr(0, end), word)) return true;
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return false;
}

std::string_view closest(std::string_view list, std::string_view typed) {
  const std::string folded = fold(typed);
  std::string_view best;
  size_t best_distance = std::min<size_t>(3, (folded.size() + 2) / 2);
  for (const std::string_view item : split(list)) {
    const size_t distance = edit_distance(folded, fold(item));
    if (distance >= best_distance) continue;
    best = item;
    best_distance = distance;
  }
  return best;
}

std::string alternatives(std::string_view list) {
  const auto items = split(list);
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 == items.size() ? " or " : ", ";
    text += items[i];
  }
  return text;
}

}  // namespace guard
