// What the guard says on standard error.
#pragma once

#include "shim/report/sites.hpp"
#include "shim/report/wording.hpp"

namespace guard {

// Formats one line: "guard[4121]: " and the escaped message.
std::string line_saying(std::string_view message);
void say(std::string_view message);

// These say each distinct warning once in a process. Each topic has its own limit, so that no flood
// of notices can hide a warning that fails a gate.
enum class Topic : uint8_t { notice, unenforced };
bool warn_if_new(Topic topic, const std::string& message);
inline void warn(const std::string& message) { warn_if_new(Topic::notice, message); }

// Prints why settings cannot be used. Outside an audit, the process then exits with status 2.
void reject_settings(std::vector<std::string> errors);

void print_finding(const Finding& finding);

// A signal handler may call it.
void print_closing_table(const SiteTable& sites, uint64_t dropped);

}  // namespace guard
