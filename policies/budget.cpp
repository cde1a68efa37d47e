#include "policies/budget.hpp"

#include "policies/words.hpp"

namespace guard {
namespace {

std::optional<ParseError> read_item(std::string_view item, BudgetLimits& limits) {
  const size_t equals = item.find('=');
  if (equals == std::string_view::npos) {
    return ParseError{"it is not name=number", "write items such as launches=1000,syncs=0"};
  }
  size_t measure = 0;
  if (auto parse_error = read_word(trim(item.substr(0, equals)), measure_words, measure)) {
    return parse_error;
  }
  if (limits[measure]) return ParseError{"it comes twice", "keep one"};
  const bool is_memory = measure == static_cast<size_t>(Measure::memory);
  return (is_memory ? read_memory_budget : read_whole_number)(unwrap(item.substr(equals + 1)),
                                                              limits[measure].emplace());
}

}  // namespace

std::optional<ParseError> read_budget(std::string_view text, std::optional<BudgetLimits>& budget) {
  if (fold(text) == "none") return {};
  BudgetLimits limits;
  for (const std::string_view item : split(text, ',')) {
    if (trim(item).empty()) continue;
    if (const auto parse_error = read_item(trim(item), limits)) {
      return ParseError{"in " + std::string(trim(item)) + ", " + parse_error->cause,
                        parse_error->fix};
    }
  }
  const auto is_set = [](const auto& limit) { return limit.has_value(); };
  if (std::none_of(limits.begin(), limits.end(), is_set))
    return ParseError{"it limits nothing", "write launches=1000, say"};
  budget = limits;
  return {};
}

std::optional<ParseError> read_memory_budget(std::string_view text, uint64_t& bytes) {
  std::optional<Amount> amount;
  if (auto parse_error = read_amount(text == "0" ? "0B" : text, amount)) return parse_error;
  if (!amount || amount->share)
    return ParseError{"it is not a size", "write one such as 512M or 8G"};
  bytes = amount->bytes;
  return {};
}

}  // namespace guard
