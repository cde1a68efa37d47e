#include "policies/glob.hpp"

#include <optional>

namespace guard {
namespace {

unsigned char take_byte(std::string_view& text) {
  if (text.size() > 1 && text[0] == '\\') text.remove_prefix(1);
  const auto byte = static_cast<unsigned char>(text[0]);
  text.remove_prefix(1);
  return byte;
}

// `pattern` follows a `[`, and is left alone if the set never closes.
std::optional<std::bitset<256>> take_set(std::string_view& pattern) {
  std::string_view rest = pattern;
  const bool is_negated = rest.starts_with('!') || rest.starts_with('^');
  if (is_negated) rest.remove_prefix(1);
  std::bitset<256> set;
  for (bool is_first = true; !rest.empty() && (is_first || rest[0] != ']'); is_first = false) {
    const unsigned low = take_byte(rest);
    const bool is_range = rest.size() > 1 && rest[0] == '-' && rest[1] != ']';
    if (is_range) rest.remove_prefix(1);
    const unsigned high = is_range ? take_byte(rest) : low;
    if (low <= high) set |= ~std::bitset<256>() >> (255 - (high - low)) << low;
  }
  if (rest.empty()) return std::nullopt;
  pattern = rest.substr(1);
  return is_negated ? ~set : set;
}

}  // namespace

Glob::Glob(std::string_view pattern) {
  bool sets_close = true;
  while (!pattern.empty()) {
    const char letter = pattern[0];
    uint32_t step = take_byte(pattern);
    if (letter == '*') step = any_run;
    if (letter == '?') step = any_byte;
    if (letter == '[' && sets_close) {
      const auto set = take_set(pattern);
      sets_close = set.has_value();
      if (set) step = first_set + sets_.size();
      if (set) sets_.push_back(*set);
    }
    if (step != any_run || steps_.empty() || steps_.back() != any_run) steps_.push_back(step);
  }
}

bool Glob::accepts(uint32_t step, unsigned char byte) const {
  return step >= first_set ? sets_[step - first_set][byte] : step == byte || step >= any_byte;
}

// Follows every way through the pattern at once. `places` holds the steps that are next, rising.
bool Glob::matches(std::string_view text, size_t path_size) const {
  std::vector<size_t> places;
  std::vector<size_t> next;
  const auto reach = [&](size_t place) {
    if (next.empty() || next.back() < place) next.push_back(place);
    const bool may_skip = place < steps_.size() && steps_[place] == any_run;
    if (may_skip && next.back() == place) next.push_back(place + 1);
  };
  for (size_t at = 0; at <= text.size(); ++at) {
    next.clear();
    if (at == 0 || (at < path_size && (text[at] == '/' || text[at - 1] == '/'))) reach(0);
    for (const size_t place : places) {
      if (place == steps_.size() || !accepts(steps_[place], text[at - 1])) continue;
      reach(steps_[place] == any_run ? place : place + 1);
    }
    places.swap(next);
  }
  return !places.empty() && places.back() == steps_.size();
}

}  // namespace guard
