#include "shim/report/escaping.hpp"

#include "shim/host/fixed_text.hpp"

namespace guard {
namespace {

unsigned byte_at(std::string_view text, size_t at) {
  return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
}

// The length of the first character, or 0 if the text does not start with well-formed UTF-8.
size_t character_length(std::string_view text) {
  const unsigned first = byte_at(text, 0);
  const unsigned second = byte_at(text, 1);
  if (first < 0x80) return 1;
  const bool overlong =
      first < 0xc2 || (first == 0xe0 && second < 0xa0) || (first == 0xf0 && second < 0x90);
  const bool no_character =
      first > 0xf4 || (first == 0xed && second > 0x9f) || (first == 0xf4 && second > 0x8f);
  if (overlong || no_character) return 0;
  const size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  for (size_t at = 1; at < length; ++at) {
    if ((byte_at(text, at) & 0xc0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const size_t length = character_length(text);
    const unsigned first = byte_at(text, 0);
    if (length == 0) {
      quoted += "\\ufffd";
    } else if (first < 0x20) {
      quoted += FixedText<8>("\\u%04x", first).view();
    } else {
      if (first == '"' || first == '\\') quoted += '\\';
      quoted += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return quoted + '"';
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const unsigned first = byte_at(text, 0);
    const bool control =
        first < 0x20 || first == 0x7f || (first == 0xc2 && byte_at(text, 1) < 0xa0);
    const bool escaped = length == 0 || control;
    shown += escaped ? FixedText<8>("\\x%02x", first).view() : text.substr(0, length);
    text.remove_prefix(escaped ? 1 : length);
  }
  return shown;
}

}  // namespace guard
