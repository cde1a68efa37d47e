// The log, format 1.
#pragma once

#include <span>

#include "shim/report/finding.hpp"
#include "shim/report/log_file.hpp"
#include "shim/report/sites.hpp"

namespace guard {

class Log {
 public:
  explicit Log(const std::string& path);

  // Each is false if the line could not be written.
  bool write_start(const Settings& settings);
  bool write_finding(const Finding& finding);

  // A signal handler may call it.
  bool write_end(const SiteTable& sites);

 private:
  size_t compose(std::span<char> room, const char* event, const char* members) const;
  bool write(const char* event, const std::string& members);

  LogFile file_;
  std::string host_;
};

}  // namespace guard
