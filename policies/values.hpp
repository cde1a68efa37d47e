// Parses the value of one setting.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "policies/words.hpp"

namespace guard {

struct ParseError {
  std::string cause;
  std::string fix;
};

// A number of bytes, or a share of each device.
struct Amount {
  static constexpr uint64_t whole = 1'000'000'000;

  uint64_t bytes = 0;
  std::optional<uint64_t> share;  // out of `whole`

  [[nodiscard]] uint64_t of(uint64_t device_total) const;
};

// Drops surrounding blanks, a trailing carriage return and one pair of quotes.
std::string_view unwrap(std::string_view typed);

inline constexpr Words false_words = {"0", "false", "no", "off"};

// Each reader takes unwrapped text, and leaves its output alone on an error.
std::optional<ParseError> read_word(std::string_view text, Words words, size_t& position);
std::optional<ParseError> read_boolean(std::string_view text, bool& value);
std::optional<ParseError> read_size(std::string_view text, uint64_t& bytes);
std::optional<ParseError> read_amount(std::string_view text, std::optional<Amount>& amount);
std::optional<ParseError> read_whole_number(std::string_view text, uint64_t& number);
std::optional<ParseError> read_count(std::string_view text, uint64_t& count);
std::optional<ParseError> read_seconds(std::string_view text, uint64_t& milliseconds);
std::optional<ParseError> read_exit_code(std::string_view text, int& code);
std::optional<ParseError> read_list(std::string_view text, std::vector<std::string>& items);
std::optional<ParseError> read_name(std::string_view text, std::string& name);
std::optional<ParseError> read_path(std::string_view text, std::string& path);

// Parses a duration such as `90`, `0.5s`, `1h30m` or `2 days`. A bare number means seconds.
std::optional<uint64_t> parse_milliseconds(std::string_view text);

// Formats a size as "4 B" or "1.5 GiB".
std::string describe_size(uint64_t bytes);

}  // namespace guard
