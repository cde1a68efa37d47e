#include "shim/report/json.hpp"

#include "policies/advice.hpp"
#include "policies/words.hpp"
#include "shim/host/fixed_text.hpp"
#include "shim/report/cells.hpp"

namespace guard {
namespace {

std::string to_hex(uint64_t id) { return FixedText<17>("%016lx", id).c_str(); }

void add_sites(Members& members, const Finding& finding) {
  const Frame& site = find_site(finding.stack);
  const Frame* user_site = finding.user_site;
  members.text("site_id", to_hex(finding_id(finding.operation, hash_site(site))))
      .raw("site", to_json(site))
      .text_or_null("package_file", package_file_of(site))
      .raw("user_site", to_json(user_site))
      .text_or_null("user_package_file", user_site != nullptr ? package_file_of(*user_site) : "")
      .text_or_null("library", find_library(site, user_site));
}

}  // namespace

std::string to_json(const Settings& settings) {
  Members values;
  for (const auto& [name, value] : values_in_force(settings)) values.text(name, value);
  return values.object();
}

std::string to_json(const Frame& frame) {
  Members members;
  members.text_or_null(frame.is_python() ? "file" : "module", frame.path)
      .number(frame.is_python() ? "line" : "offset", frame.position)
      .text_or_null("function", frame.function);
  // Python 3.10 has no qualified names, and Julia's frames need none.
  const bool has_qualname = !frame.qualname.empty() || frame.path.ends_with(".py");
  if (has_qualname && frame.qualname != frame.function) {
    members.text_or_null("qualname", frame.qualname);
  }
  if (const auto cell = find_cell(frame)) {
    members.number("cell", cell->number).text("source", cell->source);
  }
  return members.object();
}

std::string to_json(std::span<const Frame> frames, size_t most) {
  return json_array(frames.first(std::min(frames.size(), most)),
                    [](const Frame& frame) { return to_json(frame); });
}

std::string to_json(const Holder& holder, bool is_fragmented) {
  const bool is_cache = holder.place == nullptr;
  Members members(is_cache ? R"("site":null,"user_site":null,"cached":true)"
                           : holder.place->members);
  if (is_cache && is_fragmented) members.flag("fragmented", true);
  if (holder.is_estimated) members.flag("estimated", true);
  return members.text_or_null("library", holder.library).number("bytes", holder.bytes).object();
}

std::string to_json(std::span<const Holder> holders, size_t most, bool is_fragmented) {
  return json_array(holders.first(std::min(holders.size(), most)),
                    [&](const Holder& holder) { return to_json(holder, is_fragmented); });
}

void add_holdings(Members& members, const Holdings& holdings, size_t most) {
  members.number("held_bytes", holdings.bytes);
  if (holdings.used) members.number("used_bytes", holdings.used);
  if (holdings.names_tensors) members.flag("tensors", true);
  members.raw("holders", to_json(holdings.largest, most, holdings.is_fragmented));
  if (holdings.others.empty()) return;
  const auto others = std::span(holdings.others).first(most > 2 ? holdings.others.size() : 1);
  members.raw("others", json_array(others, [](const Neighbour& other) {
                return Members()
                    .number("pid", other.pid)
                    .number("held_bytes", other.held)
                    .number("used_bytes", other.used)
                    .raw("holder", other.holder_json.empty() ? "null" : other.holder_json)
                    .object();
              }));
}

Members members_of(const Finding& finding, size_t most_in_list) {
  const Operation& operation = finding.operation;
  Members members;
  members.text("id", to_hex(finding.id))
      .text("kind", word_for(kind_words, operation.kind))
      .text("action", word_for(verdict_words, finding.ruling.verdict))
      .text("api", operation.api)
      .raw("device", operation.device == no_device ? "null" : std::to_string(operation.device))
      .text_or_null("device_uuid", finding.device_uuid.value_or(""))
      .number("bytes", operation.bytes);
  if (operation.kind == Kind::transfer) {
    members.text("direction", word_for(direction_words, operation.direction))
        .flag("explicit", finding.ruling.origin.intent == Intent::requested);
    if (finding.ruling.origin.intent == Intent::internal) members.flag("internal", true);
  }
  if (operation.kind == Kind::sync) members.flag("hidden", operation.is_hidden);
  if (operation.kind == Kind::sync || operation.kind == Kind::transfer) {
    const Operator running = find_operator(finding.stack, finding.ruling.origin);
    if (!running.name.empty()) members.text("operator", running.name);
  }
  if (operation.kind == Kind::uncomputed) {
    members.text("operation", operation.api).flag("sizes", operation.decides_size);
  }
  if (operation.is_informational) members.flag("informational", true);
  if (operation.kind == Kind::storm) members.text("work", word_for(work_words, operation.work));
  if (finding.ruling.verdict == Verdict::failed) members.flag("fails", true);
  if (finding.holdings) add_holdings(members, *finding.holdings, std::max<size_t>(most_in_list, 2));
  add_sites(members, finding);
  return members.text("reason", reason_for(finding))
      .text_or_null("fix", fix_for(finding))
      .raw("caller", to_json(find_native_caller(finding.stack)))
      .raw("imports", to_json(find_imports(finding.stack), most_in_list));
}

}  // namespace guard
