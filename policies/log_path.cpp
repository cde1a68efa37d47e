#include "policies/log_path.hpp"

#include <algorithm>

namespace guard {
namespace {

// The `%` code with which `rest` starts.
std::string_view first_code(std::string_view rest) {
  const size_t brace = rest.starts_with("%q{") ? rest.find('}') : std::string_view::npos;
  return rest.substr(0, brace != std::string_view::npos ? brace + 1 : 2);
}

std::string_view variable_in(std::string_view code) { return code.substr(3, code.size() - 4); }

// Makes `value` safe in a path. The result is not empty, and has no slash and no leading dot.
std::string harmless_part(std::string_view value) {
  constexpr size_t longest = 100;
  std::string part(value.empty() ? "unset" : value.substr(0, longest));
  for (char& letter : part) {
    const bool is_inner = &letter != part.data() && (letter == '.' || letter == '-');
    if (!is_inner && !is_identifier({&letter, 1})) letter = '_';
  }
  return part;
}

}  // namespace

std::optional<ParseError> read_log_path(std::string_view text, std::string& pattern) {
  for (size_t at = text.find('%'); at != std::string_view::npos;) {
    const std::string_view code = first_code(text.substr(at));
    const bool is_known = code.size() > 4 ? is_identifier(variable_in(code))
                                          : matches_any_glob({"%p", "%h", "%r", "%u", "%%"}, code);
    if (!is_known) {
      return ParseError{std::string(code) + " stands for nothing",
                        "use %p (pid), %h (host), %r (rank), %u (user), %q{NAME} (a variable), "
                        "or %% for a percent sign"};
    }
    at = text.find('%', at + code.size());
  }
  return read_path(text, pattern);
}

LogPath expand_log_path(std::string_view pattern, const LogPathValues& values) {
  LogPath path{.text = {}, .shared_size = SIZE_MAX};
  while (!pattern.empty()) {
    const std::string_view code = pattern[0] == '%' ? first_code(pattern) : pattern.substr(0, 1);
    if (code == "%u" || code == "%p" || code == "%q{USER}") {
      path.shared_size = std::min(path.shared_size, path.text.size());
    }
    switch (code.size() > 1 ? code[1] : '%') {
      case 'p': path.text += values.pid; break;
      case 'h': path.text += values.host; break;
      case 'r': path.text += values.rank; break;
      case 'u': path.text += values.user(); break;
      case 'q': path.text += harmless_part(values.variable(variable_in(code))); break;
      default: path.text += code[0];
    }
    pattern.remove_prefix(code.size());
  }
  path.shared_size = std::min(path.shared_size, path.text.size());
  return path;
}

}  // namespace guard
