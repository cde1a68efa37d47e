#include "shim/report/json.hpp"

#include <cinttypes>
#include <cstdio>

#include "policies/words.hpp"

namespace guard {

std::string to_json(const Settings& settings) {
  Members values;
  for (const auto& [name, value] : values_in_force(settings)) values.text(name, value);
  return values.object();
}

std::string to_json(const Frame& frame) {
  return Members()
      .text_or_null(frame.is_python() ? "file" : "module", frame.path)
      .number(frame.is_python() ? "line" : "offset", frame.position)
      .text_or_null("function", frame.function)
      .object();
}

std::string to_json(std::span<const Frame> frames, size_t most) {
  return json_array(frames.first(std::min(frames.size(), most)),
                    [](const Frame& frame) { return to_json(frame); });
}

Members members_of(const Finding& finding, size_t max_imports) {
  const Operation& operation = finding.operation;
  std::array<char, 17> id{};
  std::snprintf(id.data(), id.size(), "%016" PRIx64, finding.id);
  Members members;
  members.text("id", id.data())
      .text("kind", word_for(kind_words, operation.kind))
      .text("action", word_for(verdict_words, finding.ruling.verdict))
      .text("api", operation.api)
      .raw("device", operation.device == no_device ? "null" : std::to_string(operation.device))
      .text_or_null("device_uuid", finding.device_uuid.value_or(""))
      .number("bytes", operation.bytes);
  if (operation.kind == Kind::transfer) {
    members.text("direction", word_for(direction_words, operation.direction))
        .raw("explicit", finding.ruling.origin.intent == Intent::requested ? "true" : "false");
    if (finding.ruling.origin.intent == Intent::internal) members.raw("internal", "true");
  }
  if (operation.kind == Kind::sync) members.raw("hidden", operation.is_hidden ? "true" : "false");
  if (operation.kind == Kind::storm) members.text("work", word_for(work_words, operation.work));
  if (finding.ruling.verdict == Verdict::failed) members.raw("fails", "true");
  const Frame* caller = find_native_caller(finding.stack);
  return members.text("reason", reason_for(finding))
      .raw("site", to_json(find_site(finding.stack)))
      .raw("caller", caller != nullptr ? to_json(*caller) : "null")
      .raw("imports", to_json(find_imports(finding.stack), max_imports));
}

}  // namespace guard
