#include "shim/report/log.hpp"

#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <ctime>

#include "policies/words.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/report/escaping.hpp"
#include "shim/report/text.hpp"
#include "shim/state/accounts.hpp"
#include "shim/state/counters.hpp"

namespace guard {
namespace {

constexpr size_t usual_frames = 64;
constexpr size_t envelope_size = 512;

// The inside of a JSON object.
class Members {
 public:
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
  Members& number(std::string_view name, std::optional<uint64_t> value) {
    return raw(name, value ? std::to_string(*value) : "null");
  }

  [[nodiscard]] const std::string& inside() const { return text_; }
  [[nodiscard]] std::string object() const { return "{" + text_ + "}"; }

 private:
  std::string text_;
};

std::string to_json(const Frame& frame) {
  return Members()
      .text_or_null(frame.is_python() ? "file" : "module", frame.path)
      .number(frame.is_python() ? "line" : "offset", frame.position)
      .text_or_null("function", frame.function)
      .object();
}

std::string to_json(std::span<const Frame> frames, size_t most) {
  std::string json;
  for (const Frame& frame : frames.first(std::min(frames.size(), most))) {
    json += (json.empty() ? "" : ",") + to_json(frame);
  }
  return "[" + json + "]";
}

uint64_t peak_bytes() {
  uint64_t peak = 0;
  for (const Account& account : accounts) peak = std::max(peak, account.peak());
  return peak;
}

}  // namespace

std::string finding_members(const Finding& finding, size_t most_frames) {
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
  }
  return members.text("reason", reason_for(finding))
      .raw("site", to_json(find_site(finding.stack)))
      .raw("python", to_json(finding.stack.python, most_frames))
      .raw("native", to_json(finding.stack.native, most_frames))
      .raw("imports", to_json(find_imports(finding.stack), most_frames))
      .inside();
}

Log::Log(const std::string& path) : file_(path), host_(json_string(host_name())) {}

size_t Log::compose(std::span<char> room, const char* event, const char* members) const {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const size_t size =
      std::snprintf(room.data(), room.size(),
                    "{\"v\":1,\"event\":\"%s\",\"time\":%ld.%06ld,\"host\":%s,\"pid\":%d,%s}\n",
                    event, now.tv_sec, now.tv_nsec / 1000, host_.c_str(), getpid(), members);
  return std::min(size, room.size() - 1);
}

bool Log::write(const char* event, const std::string& members) {
  std::vector<char> line(members.size() + envelope_size);
  return file_.append({line.data(), compose(line, event, members.c_str())});
}

bool Log::write_start(const Settings& settings) {
  Members values;
  for (const auto& [name, value] : values_in_force(settings)) values.text(name, value);
  return write("start", Members()
                            .text("version", GUARD_VERSION)
                            .number("ppid", getppid())
                            .number("rank", launcher_rank())
                            .text("program", program_path())
                            .raw("settings", values.object())
                            .inside());
}

bool Log::write_finding(const Finding& finding) {
  for (size_t frames = usual_frames;; frames /= 2) {
    const std::string members = finding_members(finding, frames);
    if (frames == 0 || members.size() + envelope_size <= file_.longest_line()) {
      return write("finding", members);
    }
  }
}

bool Log::write_end(const SiteTable& sites) {
  bool written = true;
  const auto write_fixed = [&](const char* event, const char* format, auto... values) {
    std::array<char, 320> members{};
    std::array<char, 320 + envelope_size> line{};
    std::snprintf(members.data(), members.size(), format, values...);
    written &= file_.append({line.data(), compose(line, event, members.data())});
  };
  sites.for_each([&](const SiteRecord& record) {
    write_fixed("count", R"("id":"%016lx","count":%lu,"bytes":%lu,"wait_seconds":0)", record.id,
                record.count.load(), record.bytes.load());
  });
  for (const char* event : {"totals", "end"}) {
    write_fixed(event,
                R"("launches":%lu,"allocations":%lu,"syncs":%lu,"transfers":%lu,)"
                R"("peak_bytes":%lu,"violations":%lu,"dropped":%lu)",
                total(Counter::launches), total(Counter::allocations), total(Counter::syncs),
                total(Counter::transfers), peak_bytes(), total(Counter::violations),
                total(Counter::dropped));
  }
  return written;
}

}  // namespace guard
