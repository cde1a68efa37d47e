#include "shim/report/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <mutex>
#include <set>
#include <span>

#include "policies/words.hpp"
#include "shim/host/files.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/report/escaping.hpp"
#include "shim/report/output.hpp"

namespace guard {
namespace {

constexpr size_t table_rows = 10;
constexpr size_t most_warnings = 256;

const char* verb_for(Verdict verdict) {
  switch (verdict) {
    case Verdict::deferred: return "deferred";
    case Verdict::would_refuse: return "would refuse";
    case Verdict::refused: return "refused";
    default: return "logged";
  }
}

std::string prefix() { return "guard[" + std::to_string(getpid()) + "]: "; }

std::string short_path(const std::string& path) {
  const std::string here = working_folder() + "/";
  return here.size() > 2 && path.starts_with(here) ? path.substr(here.size()) : path;
}

std::string place_of(const Frame& frame) {
  if (frame.is_python()) return short_path(frame.path) + ":" + std::to_string(frame.position);
  if (frame.path.empty()) return "an unknown place";
  std::array<char, 24> offset{};
  std::snprintf(offset.data(), offset.size(), "+0x%" PRIx64, frame.position);
  return short_path(frame.path) + offset.data();
}

std::string describe(const Frame& frame) {
  return place_of(frame) + (frame.function.empty() ? "" : " in " + frame.function);
}

std::string subject_of(const Operation& operation) {
  if (operation.kind != Kind::transfer) return std::string(word_for(kind_words, operation.kind));
  std::string words(word_for(direction_words, operation.direction));
  std::replace(words.begin(), words.end(), '_', '-');
  return words + " transfer";
}

std::string describe(const Operation& operation, const Ruling& ruling) {
  const std::string size = " of " + describe_size(operation.bytes);
  const std::string where =
      operation.device == no_device ? "" : " on GPU " + std::to_string(operation.device);
  switch (operation.kind) {
    case Kind::init: return "CUDA initialisation";
    case Kind::context: return "a context" + where;
    case Kind::prealloc:
      return (ruling.only_suspected ? "a suspected" : "a") + (" preallocation" + size) + where;
    case Kind::transfer: break;
    default: return "an allocation" + size + where;
  }
  return "an " + std::string(word_for("implicit explicit internal", ruling.origin.intent)) + " " +
         subject_of(operation) + size + where;
}

std::string_view fix_for_transfer(const Operation& operation, const Origin& origin) {
  if (origin.intent == Intent::internal) return {};
  if (origin.intent == Intent::requested)
    return "keep the data where it is, or allow it in a scope";
  if (const Framework* framework = origin.framework) {
    if (operation.direction == Direction::device_to_host) return framework->download_fix;
    if (operation.direction == Direction::host_to_device) return framework->upload_fix;
    return framework->peer_fix;
  }
  return "keep the data where it is, or make the copy inside an explicit scope";
}

std::string_view fix_for(const Finding& finding) {
  const bool asked_to_defer =
      finding.ruling.verdict == Verdict::deferred || !finding.operation.needed_because.empty();
  switch (finding.operation.kind) {
    case Kind::transfer: return fix_for_transfer(finding.operation, finding.ruling.origin);
    case Kind::memory: return "free memory first, allocate less, or raise the limit";
    case Kind::prealloc:
      return finding.ruling.only_suspected ? "if it is a pool, cap it with GUARD_MEMORY_LIMIT"
                                           : finding.ruling.origin.framework->prealloc_fix;
    default: break;
  }
  if (asked_to_defer) return {};
  if (is_importing(finding.stack)) return "move it out of the import, into the code that needs it";
  if (!is_violation(finding.ruling.verdict)) return {};
  return "keep this code off the GPU, or let the site through with GUARD_SUPPRESSIONS";
}

}  // namespace

void say(std::string_view message) { write_standard_error(prefix() + printable(message) + "\n"); }

void warn(const std::string& message) {
  struct Warnings {
    std::mutex mutex;
    std::set<std::string> said;
  };
  const Undisturbed undisturbed;
  auto& warnings = per_process<Warnings>();
  const std::lock_guard lock(warnings.mutex);
  if (warnings.said.size() < most_warnings && warnings.said.insert(message).second) {
    say("warning: " + message);
  }
}

std::string explain_sparing(const Ruling& ruling) {
  const Framework* framework = ruling.origin.framework;
  return "transfers by " + std::string(framework != nullptr ? framework->name : "this program") +
         " are logged rather than refused, because " + std::string(ruling.spared_because);
}

std::string reason_for(const Finding& finding) {
  const Operation& operation = finding.operation;
  std::string reason = finding.setting;
  if (operation.kind == Kind::memory) {
    reason += ", and " + describe_size(operation.held) + " of " + describe_size(operation.limit) +
              " is already held";
    if (operation.needed > operation.bytes)
      reason += "; its pool would grow by " + describe_size(operation.needed);
  }
  if (finding.ruling.only_suspected) reason += ", and it follows a query of the free size";
  if (!operation.needed_because.empty()) reason += ", but " + std::string(operation.needed_because);
  if (!finding.ruling.spared_because.empty()) reason += ", but " + explain_sparing(finding.ruling);
  return reason;
}

std::string label_for(const Operation& operation, const Frame& site) {
  return printable(subject_of(operation) + " at " + describe(site));
}

void print_finding(const Finding& finding) {
  std::string text = prefix() + verb_for(finding.ruling.verdict) + " " +
                     describe(finding.operation, finding.ruling) + "\n";
  const auto add = [&](std::string_view start, std::string_view rest) {
    if (!rest.empty()) text += "  " + std::string(start) + printable(rest) + "\n";
  };
  add("at ", describe(find_site(finding.stack)));
  if (const Frame* caller = find_native_caller(finding.stack)) add("through ", describe(*caller));
  if (is_importing(finding.stack)) {
    add("during these imports", ":");
    for (const Frame& frame : find_imports(finding.stack)) add("  ", place_of(frame));
  }
  add("because ", reason_for(finding));
  add("fix: ", fix_for(finding));
  write_standard_error(text);
}

void print_closing_table(const SiteTable& sites, uint64_t dropped) {
  // Violations first, then the most frequent. The spare last row takes each newcomer.
  std::array<const SiteRecord*, table_rows + 1> rows{};
  const auto rank = [](const SiteRecord* record) {
    return std::pair(is_violation(record->strictest()), record->count.load());
  };
  size_t all = 0;
  sites.for_each([&](const SiteRecord& record) {
    size_t at = std::min(all++, table_rows);
    for (; at > 0 && rank(rows[at - 1]) < rank(&record); --at) rows[at] = rows[at - 1];
    rows[at] = &record;
  });
  if (all == 0) return;

  std::array<char, 4096> text{};
  size_t used = 0;
  const auto add = [&](const char* format, auto... values) {
    used += std::snprintf(&text[used], text.size() - used, format, values...);
  };
  add("guard[%d]: %zu finding%s\n", getpid(), all, all == 1 ? "" : "s");
  for (const SiteRecord* row : std::span(rows).first(std::min(all, table_rows))) {
    add("  %8" PRIu64 "x %-12s %.320s\n", row->count.load(), verb_for(row->strictest()),
        row->label.c_str());
  }
  if (all > table_rows) add("  and %zu more; GUARD_LOG keeps them all\n", all - table_rows);
  if (dropped > 0) add("  and %" PRIu64 " calls at sites that found no room\n", dropped);
  write_standard_error({text.data(), used});
}

}  // namespace guard
