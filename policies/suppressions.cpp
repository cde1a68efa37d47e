#include "policies/suppressions.hpp"

#include <algorithm>
#include <charconv>

#include "policies/rust_names.hpp"
#include "policies/site.hpp"
#include "policies/values.hpp"

namespace guard {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t longest_rule = 4096;
constexpr size_t max_errors = 10;

// A `#` inside a word is part of it, as in `{lambda()#1}`.
std::string_view without_comment(std::string_view line) {
  if (line.starts_with('#')) return {};
  return trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

// A line is decimal, and an offset in a module is hexadecimal.
std::optional<uint64_t> read_position(std::string_view text) {
  const bool is_offset = text.starts_with("0x");
  uint64_t position = 0;
  const auto [end, error] = std::from_chars(text.begin() + (is_offset ? 2 : 0), text.end(),
                                            position, is_offset ? 16 : 10);
  return error == std::errc() && end == text.end() ? std::optional(position) : std::nullopt;
}

bool matches(std::string_view pattern, const Frame& frame, const std::string& function) {
  return matches_glob(pattern, frame.path + ":" + function, frame.path.size());
}

}  // namespace

std::vector<std::string> Suppressions::read(std::string_view text) {
  if (text.find('\0') != npos) return {"it is not UTF-8 text; save it as UTF-8"};
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);

  std::vector<std::string> errors;
  for (int number = 1; !text.empty() && errors.size() < max_errors; ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string line(without_comment(trim(text.substr(0, end))));
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
    if (line.empty()) continue;
    if (const auto error = add_rule(line)) {
      errors.push_back("line " + std::to_string(number) + " (" + line.substr(0, 200) +
                       "): " + *error);
    }
  }
  return errors;
}

std::optional<std::string> Suppressions::add_rule(std::string_view line) {
  if (line.size() > longest_rule) return "it is longer than 4096 bytes; shorten it with *";
  const size_t colon = line.find(':');
  if (colon == npos) return "it has no kind; write kind:pattern, such as transfer:train.py:step";

  KindSet kinds = ~KindSet();
  if (const std::string_view kind = trim(line.substr(0, colon)); kind != "*") {
    size_t position = 0;
    if (const auto parse_error = read_word(kind, kind_words, position)) {
      return "its kind is unknown; " + parse_error->fix;
    }
    kinds = KindSet().set(position);
  }

  std::string_view pattern = trim(line.substr(colon + 1));
  const size_t first_word = std::min(pattern.find_first_of(" \t"), pattern.size());
  const bool under = fold(pattern.substr(0, first_word)) == "under";
  pattern = unwrap(pattern.substr(under ? first_word : 0));
  if (pattern.starts_with("./")) pattern.remove_prefix(2);
  if (pattern.empty()) return "it has no pattern; write one, such as train.py:step";

  const size_t last_colon = pattern.rfind(':');
  Rule rule{kinds, under, without_rust_hashes(pattern)};
  if (last_colon == npos) {
    // A file alone stands for every function in it.
    if (!pattern.ends_with('*')) rules_.push_back({kinds, under, rule.pattern + ":*"});
    rules_.push_back(rule);
    return std::nullopt;
  }
  const std::string_view last = pattern.substr(last_colon + 1);
  rule.any_function = std::string(pattern.substr(0, pattern.find(':'))) + ":*";
  rule.position = read_position(last);
  const auto parts = split(pattern.substr(0, last_colon), ':');
  if (parts.size() > 1 &&
      (rule.position || std::any_of(parts.begin() + 1, parts.end(), read_position))) {
    return "a rule names a function or a line, not both; write file:function or file:line";
  }
  if (const size_t dot = last.rfind('.'); dot != npos) {
    rule.unqualified = std::string(pattern.substr(0, last_colon + 1)).append(last.substr(dot + 1));
  }
  rules_.push_back(rule);
  return std::nullopt;
}

bool Suppressions::Rule::matches(const Frame& frame) const {
  using guard::matches;
  if (position) return frame.position == position && matches(any_function, frame, "");
  if (matches(pattern, frame, frame.function)) return true;
  // If the function's name is unknown, match on the file alone rather than refuse the call.
  if (frame.is_nameless) return matches(any_function, frame, "");
  if (unqualified.empty() || !frame.is_python()) return false;
  // Python 3.10 has no qualified names.
  return frame.qualname.empty() ? matches(unqualified, frame, frame.function)
                                : matches(pattern, frame, frame.qualname);
}

KindSet Suppressions::match(const Stack& stack) const {
  KindSet kinds;
  const Frame& site = find_site(stack);
  for (const Rule& rule : rules_) {
    const auto any = [&](const std::vector<Frame>& frames) {
      return std::ranges::any_of(frames, [&](const Frame& frame) { return rule.matches(frame); });
    };
    const bool has_no_frames = stack.python.empty() && stack.native.empty();
    if (has_no_frames ||
        (rule.under ? any(stack.python) || any(stack.native) : rule.matches(site))) {
      kinds |= rule.kinds;
    }
  }
  return kinds;
}

}  // namespace guard
