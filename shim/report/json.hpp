// Settings, frames and findings as JSON.
#pragma once

#include <span>

#include "shim/report/escaping.hpp"
#include "shim/report/wording.hpp"

namespace guard {

inline constexpr size_t usual_frames = 64;

// Builds the members of a JSON object.
class Members {
 public:
  Members() = default;
  explicit Members(std::string inside) : text_(std::move(inside)) {}

  Members& raw(std::string_view name, std::string_view json) {
    text_ += (text_.empty() ? "" : ",") + json_string(name) + ":";
    text_ += json;
    return *this;
  }
  Members& text(std::string_view name, std::string_view value) {
    return raw(name, json_string(value));
  }
  Members& text_or_null(std::string_view name, std::string_view value) {
    return value.empty() ? raw(name, "null") : text(name, value);
  }
  Members& flag(std::string_view name, bool value) { return raw(name, value ? "true" : "false"); }
  Members& number(std::string_view name, std::optional<uint64_t> value) {
    return raw(name, value ? std::to_string(*value) : "null");
  }

  [[nodiscard]] const std::string& inside() const { return text_; }
  [[nodiscard]] std::string object() const { return "{" + text_ + "}"; }

 private:
  std::string text_;
};

template <typename Items, typename Convert>
std::string json_array(const Items& items, Convert convert) {
  std::string json;
  for (const auto& item : items) json += (json.empty() ? "" : ",") + convert(item);
  return "[" + json + "]";
}

std::string to_json(const Settings& settings);
std::string to_json(const Frame& frame);
inline std::string to_json(const Frame* frame) { return frame ? to_json(*frame) : "null"; }
std::string to_json(std::span<const Frame> frames, size_t most);
std::string to_json(const Holder& holder, bool is_fragmented);
std::string to_json(std::span<const Holder> holders, size_t most, bool is_fragmented);
void add_holdings(Members& members, const Holdings& holdings, size_t most);

// Returns every member of a finding's log line except its Python and native stacks.
Members members_of(const Finding& finding, size_t most_in_list);

}  // namespace guard
