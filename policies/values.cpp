#include "policies/values.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace guard {
namespace {

using Wide = unsigned __int128;

constexpr uint64_t smallest_bare_amount = 1 << 20;

// A decimal number and its unit. It is parsed by hand, as strtod obeys the program's locale.
struct Number {
  Wide whole = 0;
  uint64_t billionths = 0;
  bool has_point = false;
  std::string digits;
  std::string unit;

  [[nodiscard]] Wide times(uint64_t factor) const {
    return whole * factor + Wide{billionths} * factor / Amount::whole;
  }
};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::optional<Number> read_number(std::string_view text) {
  constexpr Wide past_any_size = Wide{1} << 64;
  Number number;
  uint64_t place = Amount::whole;
  size_t end = 0;
  for (; end < text.size(); ++end) {
    if (text[end] == '.' && !number.has_point) {
      number.has_point = true;
    } else if (!is_digit(text[end])) {
      break;
    } else if (number.has_point) {
      place /= 10;
      number.billionths += place * (text[end] - '0');
    } else {
      number.whole = std::min(number.whole * 10 + (text[end] - '0'), past_any_size);
    }
  }
  number.digits = text.substr(0, end);
  number.unit = fold(trim(text.substr(end)));
  if (number.digits.empty() || number.digits == ".") return std::nullopt;
  return number;
}

std::optional<uint64_t> bytes_per(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string_view ending = unit.substr(1);
  if (power == std::string_view::npos ||
      !(ending.empty() || matches_any_glob({"i", "ib", "b"}, ending)))
    return {};
  uint64_t factor = 1;
  for (size_t i = 0; i <= power; ++i) factor *= ending == "b" ? 1000 : 1024;
  return factor;
}

std::optional<uint64_t> milliseconds_per(std::string_view unit) {
  constexpr uint64_t hour = 3'600'000;
  if (unit == "ms") return 1;
  if (unit.empty() || matches_any_glob({"s", "sec", "secs", "second", "seconds"}, unit))
    return 1000;
  if (matches_any_glob({"m", "min", "mins", "minute", "minutes"}, unit)) return 60'000;
  if (matches_any_glob({"h", "hr", "hrs", "hour", "hours"}, unit)) return hour;
  if (matches_any_glob({"d", "day", "days"}, unit)) return 24 * hour;
  if (matches_any_glob({"w", "week", "weeks"}, unit)) return hour * 24 * 7;
  return std::nullopt;
}

std::optional<ParseError> read_share(const Number& number, std::optional<Amount>& amount) {
  const bool percent = number.unit == "%";
  const Wide share = number.times(Amount::whole) / (percent ? 100 : 1);
  if (share > Amount::whole) {
    return ParseError{"as a share, it is more than the whole device",
                      "write at most 100%, or a size such as " + number.digits + "G"};
  }
  amount = Amount{.bytes = 0, .share = static_cast<uint64_t>(share)};
  return {};
}

}  // namespace

uint64_t Amount::of(uint64_t device_total) const {
  return share ? static_cast<uint64_t>(Wide{device_total} * *share / whole) : bytes;
}

std::string_view unwrap(std::string_view typed) {
  const std::string_view text = trim(typed);
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

std::optional<ParseError> read_word(std::string_view text, Words words, size_t& position) {
  const auto match = std::find(words.begin(), words.end(), fold(text));
  if (match != words.end()) {
    position = match - words.begin();
    return {};
  }
  const std::string_view likely = closest(words, text);
  if (likely.empty()) return ParseError{"it is not a known value", "write " + alternatives(words)};
  return ParseError{"it is not " + alternatives(words), "write " + std::string(likely)};
}

std::optional<ParseError> read_boolean(std::string_view text, bool& value) {
  const std::string word = fold(text);
  const bool is_true = matches_any_glob({"1", "true", "yes", "on"}, word);
  if (!is_true && !matches_any_glob(false_words, word)) {
    return ParseError{"it is neither true nor false", "write 1 or 0"};
  }
  value = is_true;
  return {};
}

std::optional<ParseError> read_size(std::string_view text, uint64_t& bytes) {
  if (text.find(',') != std::string_view::npos) {
    return ParseError{
        "a comma could mark decimals or thousands",
        "write decimals with a point and thousands with nothing, as in 1.5G or 1500M"};
  }
  if (text.starts_with('-')) return ParseError{"it is negative", "write a size such as 512M or 8G"};
  const auto number = read_number(text);
  if (!number) return ParseError{"it is not a size", "write a size such as 512M or 8G"};
  const auto factor = bytes_per(number->unit);
  if (!factor) {
    return ParseError{"its unit is not B, K, M, G or T",
                      "write a size such as " + number->digits + "M or " + number->digits + "G"};
  }
  if (*factor == 1 && number->billionths != 0) {
    return ParseError{"it is not a whole number of bytes",
                      "give a unit, such as " + number->digits + "M"};
  }
  if (number->times(*factor) > std::numeric_limits<uint64_t>::max()) {
    return ParseError{"it is too large", "write a size such as 512M or 8G"};
  }
  bytes = static_cast<uint64_t>(number->times(*factor));
  return {};
}

std::optional<ParseError> read_amount(std::string_view text, std::optional<Amount>& amount) {
  if (fold(text) == "none") {
    amount.reset();
    return {};
  }
  const auto number = read_number(text);
  const bool bare = number && number->unit.empty();
  if (number && (number->unit == "%" || (bare && number->has_point))) {
    return read_share(*number, amount);
  }
  if (bare && number->whole < smallest_bare_amount) {
    const std::string& digits = number->digits;
    return ParseError{"a small number with no unit is ambiguous",
                      number->whole == 0     ? "write none for no limit, or 0B to allow nothing"
                      : number->whole <= 100 ? "write " + digits + "G or " + digits + "%"
                                             : "write " + digits + "M or " + digits + "B"};
  }
  uint64_t bytes = 0;
  if (auto parse_error = read_size(text, bytes)) return parse_error;
  amount = Amount{.bytes = bytes, .share = std::nullopt};
  return {};
}

std::optional<ParseError> read_whole_number(std::string_view text, uint64_t& value) {
  const auto number = read_number(text);
  if (!number || number->has_point || !number->unit.empty() || number->whole > UINT64_MAX) {
    return ParseError{"it is not a whole number", "write digits alone, as in 1000"};
  }
  value = static_cast<uint64_t>(number->whole);
  return {};
}

std::optional<ParseError> read_count(std::string_view text, uint64_t& count) {
  if (text.find_first_not_of('0') == std::string_view::npos) {
    return ParseError{"it is zero", "write 1 or more"};
  }
  return read_whole_number(text, count);
}

std::optional<uint64_t> parse_milliseconds(std::string_view text) {
  constexpr uint64_t longest = uint64_t{1} << 48;
  Wide total = 0;
  std::string_view rest = text;
  do {
    const size_t unit = std::min(rest.find_first_not_of("0123456789."), rest.size());
    const std::string_view part = rest.substr(0, rest.find_first_of("0123456789.", unit));
    const auto number = read_number(part);
    // Only a number that stands alone may leave out its unit, as `1h30` could mean minutes.
    if (!number || (number->unit.empty() && part != text)) return std::nullopt;
    const auto factor = milliseconds_per(number->unit);
    if (!factor) return std::nullopt;
    total = std::min<Wide>(total + number->times(*factor), longest);
    rest.remove_prefix(part.size());
  } while (!rest.empty());
  return static_cast<uint64_t>(total);
}

std::optional<ParseError> read_seconds(std::string_view text, uint64_t& milliseconds) {
  constexpr uint64_t shortest = 10;
  constexpr uint64_t longest = uint64_t{1} << 40;
  const auto time = parse_milliseconds(text);
  if (!time) return ParseError{"it is not a time", "write seconds, as in 60 or 0.5"};
  milliseconds = std::clamp(*time, shortest, longest);
  return {};
}

std::optional<ParseError> read_exit_code(std::string_view text, int& code) {
  uint64_t number = 0;
  if (read_whole_number(text, number) || number > 255) {
    return ParseError{"it is not an exit status", "write a whole number from 0 to 255"};
  }
  code = static_cast<int>(number);
  return {};
}

std::optional<ParseError> read_list(std::string_view text, std::vector<std::string>& items) {
  std::vector<std::string> found;
  for (const std::string_view part : split(text, ',')) {
    if (const std::string_view item = trim(part); !item.empty()) found.emplace_back(item);
  }
  if (found.empty()) return ParseError{"it names nothing", "write names with commas between them"};
  items = found;
  return {};
}

std::optional<ParseError> read_name(std::string_view text, std::string& name) {
  constexpr size_t longest = 128;
  const bool is_plain =
      fold(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") == std::string::npos;
  if (!is_plain || text.starts_with('.') || text.size() > longest) {
    return ParseError{"it is not a plain name",
                      "use at most 128 letters, digits, '_', '-' and '.', as in job-42"};
  }
  name = text;
  return {};
}

std::optional<ParseError> read_path(std::string_view text, std::string& path) {
  if (text.ends_with('/')) return ParseError{"it names a folder", "add a file name"};
  path = text;
  return {};
}

std::string describe_size(uint64_t bytes) {
  constexpr std::array units = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  size_t power = 0;
  while (power + 1 < units.size() && bytes >> (10 * (power + 1)) != 0) ++power;
  const auto tenths = static_cast<uint64_t>((Wide{bytes} * 20 >> (10 * power)) + 1) / 2;
  const std::string fraction = tenths % 10 == 0 ? "" : "." + std::to_string(tenths % 10);
  return std::to_string(tenths / 10) + fraction + units[power];
}

}  // namespace guard
