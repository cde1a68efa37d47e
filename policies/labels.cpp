#include "policies/labels.hpp"

namespace guard {
namespace {

// The log's `start` line holds the labels twice, and must fit in one atomic write to a pipe.
constexpr size_t longest_text = 1024;
constexpr size_t longest_default = 128;

}  // namespace

std::optional<ParseError> read_labels(std::string_view text, Labels& labels) {
  if (text.size() > longest_text) {
    return ParseError{"it is too long",
                      "keep it within " + std::to_string(longest_text) + " bytes"};
  }
  std::vector<std::string> items;
  if (auto parse_error = read_list(text, items)) return parse_error;
  Labels found;
  for (const std::string_view item : items) {
    const size_t equals = item.find('=');
    if (equals == std::string_view::npos) {
      return ParseError{std::string(item) + " has no value",
                        "write name=value with commas between labels, as in team=vision,run=7"};
    }
    const std::string name(trim(item.substr(0, equals)));
    // Label names follow Prometheus's rule, because the report exports them to it.
    if (!is_identifier(name) || matches_glob("[0-9]*", name)) {
      return ParseError{"'" + name + "' is not a label's name",
                        "use letters, digits and '_', and start with a letter"};
    }
    found[name] = trim(item.substr(equals + 1));
  }
  labels = found;
  return {};
}

Labels combine_labels(Labels given, const Labels& defaults) {
  for (const auto& [name, value] : defaults) given.emplace(name, value.substr(0, longest_default));
  std::erase_if(given, [](const auto& label) { return label.second.empty(); });
  return given;
}

}  // namespace guard
