#include "shim/report/reporter.hpp"

#include <fcntl.h>

#include <ctime>

#include "shim/host/files.hpp"
#include "shim/report/json.hpp"
#include "shim/report/text.hpp"
#include "shim/state/configuration.hpp"
#include "shim/state/counters.hpp"

namespace guard {

int64_t Reporter::now_ms() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void Reporter::open() {
  if (!settings().log.empty()) {
    log_.emplace(absolute_path(expand_log_path(settings().log)));
    log_->write_start(settings());
  }
  open_reporter.store(this, std::memory_order_release);
}

SiteRecord& Reporter::admit(const Finding& finding) {
  const std::string label = label_for(finding.operation, find_site(finding.stack));
  const Members members = members_of(finding, usual_frames);
  if (SiteRecord* record = sites_.insert(finding.id, label, members.inside())) return *record;
  count(Counter::dropped);
  warn("findings at more than " + std::to_string(SiteTable::capacity) +
       " sites; further sites are still guarded, but only counted as dropped");
  return overflow_;
}

void Reporter::publish(const Finding& finding, const SiteRecord& record, SiteRecord::News news) {
  const bool is_first = news == SiteRecord::News::first_of_its_verdict && &record != &overflow_;
  const bool logged = is_first && log_ && log_->write_finding(finding);
  if (finding.ruling.verdict == Verdict::refused || (is_first && !logged)) print_finding(finding);
}

void Reporter::count_violation() {
  count(Counter::violations);
  const std::string& path = configuration().violations_file;
  if (path.empty() || has_violated_.exchange(true)) return;
  // Its length is the message, so that a full disk cannot lose it.
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file || ftruncate(*file, 1) != 0) warn("cannot tell `cudaguard run` of this violation");
}

void Reporter::close() {
  if (closed_.exchange(true)) return;
  const bool logged = log_ && log_->write_end(sites_);
  if (!logged) print_closing_table(sites_, total(Counter::dropped));
}

}  // namespace guard
