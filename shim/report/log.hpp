// The log, format 1.
#pragma once

#include <span>

#include "shim/report/log_file.hpp"
#include "shim/report/sites.hpp"
#include "shim/report/wording.hpp"

namespace guard {

class Log {
 public:
  explicit Log(const std::string& path);

  // Each is false if the line could not be written.
  bool write_start(const Settings& settings);
  bool write_finding(const Finding& finding);

  // The counts that have grown since the last call, and then the totals.
  void write_news(const SiteTable& sites);

  // A signal handler may call it.
  bool write_end(const SiteTable& sites);

 private:
  size_t compose(std::span<char> room, const char* event, const char* members) const;
  bool write(const char* event, const std::string& members);

  // These take no lock and no heap.
  bool write_fixed(const char* event, const char* format, auto... values);
  bool write_count(const SiteRecord& record);
  bool write_totals(const char* event);

  uint64_t logged_activity_ = 0;
  LogFile file_;
  std::string host_;
};

}  // namespace guard
