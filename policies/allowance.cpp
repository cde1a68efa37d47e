#include "policies/allowance.hpp"

#include <algorithm>

#include "policies/words.hpp"

namespace guard {
namespace {

Outcome read_item(std::string_view item, Allowance& allowance) {
  const size_t equals = item.find('=');
  if (equals == std::string_view::npos) {
    return Mistake{"it is not name=number", "write items such as launches=1000,syncs=0"};
  }
  size_t measure = 0;
  if (Outcome mistake = read_word(trim(item.substr(0, equals)), measure_words, measure)) {
    return mistake;
  }
  if (allowance[measure]) return Mistake{"it comes twice", "keep one"};
  const bool is_memory = measure == static_cast<size_t>(Measure::memory);
  return (is_memory ? read_memory_budget : read_whole_number)(unwrap(item.substr(equals + 1)),
                                                              allowance[measure].emplace());
}

}  // namespace

Outcome read_budget(std::string_view text, std::optional<Allowance>& budget) {
  if (fold(text) == "none") return {};
  Allowance allowance;
  for (const std::string_view item : split(text, ',')) {
    if (trim(item).empty()) continue;
    if (const Outcome mistake = read_item(trim(item), allowance)) {
      return Mistake{"in " + std::string(trim(item)) + ", " + mistake->cause, mistake->fix};
    }
  }
  const auto is_set = [](const auto& limit) { return limit.has_value(); };
  if (std::none_of(allowance.begin(), allowance.end(), is_set))
    return Mistake{"it limits nothing", "write launches=1000, say"};
  budget = allowance;
  return {};
}

Outcome read_memory_budget(std::string_view text, uint64_t& bytes) {
  std::optional<Amount> amount;
  if (Outcome mistake = read_amount(text == "0" ? "0B" : text, amount)) return mistake;
  if (!amount || amount->share) return Mistake{"it is not a size", "write one such as 512M or 8G"};
  bytes = amount->bytes;
  return {};
}

}  // namespace guard
