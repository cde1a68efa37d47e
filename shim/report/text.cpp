#include "shim/report/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>
#include <span>

#include "shim/host/locked.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/cells.hpp"
#include "shim/report/escaping.hpp"
#include "shim/report/output.hpp"

namespace guard {
namespace {

constexpr size_t table_rows = 10;
constexpr size_t max_warnings = 256;

std::string prefix() { return "guard[" + std::to_string(getpid()) + "]: "; }

}  // namespace

std::string line_saying(std::string_view message) { return prefix() + printable(message) + "\n"; }

void say(std::string_view message) { write_standard_error(line_saying(message)); }

bool warn_if_new(Topic topic, const std::string& message) {
  using Said = std::map<Topic, std::set<std::string>>;
  const Undisturbed undisturbed;
  const Locked<Said> by_topic;
  std::set<std::string>& said = (*by_topic)[topic];
  const bool is_new = said.size() < max_warnings && said.insert(message).second;
  if (is_new) say("warning: " + message);
  return is_new;
}

void reject_settings(std::vector<std::string> errors) {
  constexpr size_t max_errors_shown = 10;
  constexpr int bad_setting_status = 2;
  if (errors.empty()) return;
  errors.resize(std::min(errors.size(), max_errors_shown));
  if (!settings().enforcing()) {
    for (const std::string& error : errors) warn(error + ". It is ignored.");
    return;
  }
  std::fflush(stdout);
  for (const std::string& error : errors) say("error: " + error);
  // Exit handlers may call CUDA, or wait for a lock that this thread's caller holds.
  _exit(bad_setting_status);
}

void print_finding(const Finding& finding) {
  std::string text = prefix() + verb_for(finding.ruling.verdict) + " " +
                     describe(finding.operation, finding.ruling) + "\n";
  const auto add = [&](std::string_view start, std::string_view rest) {
    if (!rest.empty()) text += "  " + std::string(start) + printable(rest) + "\n";
  };
  const Frame& site = find_site(finding.stack);
  const Frame& line = finding.user_site != nullptr ? *finding.user_site : site;
  add("at ", describe(line));
  if (const auto cell = find_cell(line)) add("> ", cell->source);
  add("inside ", describe_inner(site, finding.user_site));
  if (const Frame* caller = find_native_caller(finding.stack)) add("through ", describe(*caller));
  if (is_importing(finding.stack)) {
    add("during these imports", ":");
    for (const Frame& frame : find_imports(finding.stack)) add("  ", place_of(frame));
  }
  add("because ", reason_for(finding));
  if (finding.holdings && !finding.holdings->largest.empty()) {
    add(finding.holdings->names_tensors
            ? "held by (the lines that made PyTorch's live tensors, or called a library)"
            : "held by (under a caching allocator, by the lines that grew the cache)",
        ":");
    for (const std::string& holder : describe(*finding.holdings)) add("  ", holder);
  }
  if (finding.holdings && !finding.holdings->others.empty()) {
    add("other processes", ":");
    for (const Neighbour& other : finding.holdings->others) add("  ", describe(other));
  }
  add("fix: ", fix_for(finding));
  write_standard_error(text);
}

void print_closing_table(const SiteTable& sites, uint64_t dropped) {
  // Violations first, then the most frequent. This is an insertion sort with one spare row.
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

  FixedText<5632> text("guard[%d]: %zu finding%s\n", getpid(), all, all == 1 ? "" : "s");
  for (const SiteRecord* row : std::span(rows).first(std::min(all, table_rows))) {
    text.add("  %8lux %-12s %.320s", row->count.load(), verb_for(row->strictest()),
             row->label.c_str());
    const uint64_t wait_ms = row->wait_ns / 1'000'000;
    if (wait_ms > 0) text.add(", waiting %lu.%03lu s", wait_ms / 1000, wait_ms % 1000);
    const int64_t saving_ms = row->saving_ns / 1'000'000;
    if (saving_ms > 0) text.add(", could save %ld.%03ld s", saving_ms / 1000, saving_ms % 1000);
    text.add("%s\n", row->is_estimated ? " (estimated)" : "");
  }
  if (all > table_rows) text.add("  and %zu more; GUARD_LOG keeps them all\n", all - table_rows);
  if (dropped > 0) text.add("  and %lu calls at sites that found no room\n", dropped);
  write_standard_error(text.view());
}

}  // namespace guard
