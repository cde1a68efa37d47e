#include "shim/report/log.hpp"

#include <unistd.h>

#include "shim/host/environment.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/identity.hpp"
#include "shim/report/totals.hpp"

namespace guard {
namespace {

using Outcome = LogFile::Outcome;

constexpr std::string_view plain_end = "}\n";
constexpr std::string_view repeated_end = ",\"repeated\":true}\n";
constexpr std::string_view heartbeat_end = ",\"heartbeat\":true}\n";

// How much the simulator computes. It is empty on a real driver, whatever the variable says.
std::string_view simulated_values() {
  return is_simulated() ? find_variable("CUDASIM_VALUES").value_or("") : "";
}

std::string describe_start() {
  const uint64_t interval_ms = settings().log_interval_ms;
  return describe_process()
      .text_or_null("simulated_values", simulated_values())
      .raw("started", calendar_time().view())
      .raw("interval_seconds",
           FixedText<32>("%lu.%03lu", interval_ms / 1000, interval_ms % 1000).view())
      .inside();
}

std::string holders_in(const Finding& finding) {
  return finding.holdings ? to_json(finding.holdings->largest, usual_frames, false) : "";
}

}  // namespace

Log::Log(const SiteTable& sites, const OngoingWaits& waits, const Idleness& idleness)
    : sites_(sites),
      waits_(waits),
      idleness_(idleness),
      file_(find_log_path(settings().log)),
      host_(json_string(host_name())),
      start_members_(describe_start()) {
  provide_start();
}

bool Log::write(const char* event, std::string_view members, std::string_view end) {
  const auto head = envelope(event, host_);
  const LogFile::Line line = {head.view(), members, end};
  last_outcome_ =
      std::string_view(event) == "start" ? file_.append_start(line) : file_.append(line);
  if (last_outcome_ == Outcome::reader_is_busy) is_behind_ = true;
  return last_outcome_ == Outcome::written;
}

bool Log::provide_start() {
  if (file_.has_start()) return true;
  if (!write("start", start_members_, files_ > 0 ? repeated_end : plain_end)) return false;
  ++files_;
  return true;
}

bool Log::provide_finding(SiteRecord& record) {
  LoggedSite& logged = record.logged;
  if (logged.file == files_) return true;
  if (logged.members.empty()) return false;  // its thread is about to write it
  const FixedText<96> end(R"(,"first_time":%ld.%03ld%s)", logged.first_time_ms / 1000,
                          logged.first_time_ms % 1000,
                          (logged.file > 0 ? repeated_end : plain_end).data());
  if (!write("finding", logged.members, end.view())) return false;
  logged.file = files_;
  return true;
}

bool Log::write_count(SiteRecord& record) {
  if (!provide_finding(record)) return false;
  const uint64_t count = record.count;
  const uint64_t wait_us = record.wait_ns / 1000;
  const int64_t last_ms = record.last_time_ms;
  const int64_t saving_ns = record.saving_ns;
  FixedText<768 + sizeof(DeviceSet::Text)> members;
  members.add(R"("id":"%016lx","count":%lu,"bytes":%lu,"wait_seconds":%lu.%06lu,)"
              R"("saving_seconds":%ld.%06ld,"last_time":%ld.%03ld,"devices":%s%s)",
              record.id, count, record.bytes.load(), wait_us / 1'000'000, wait_us % 1'000'000,
              saving_ns / 1'000'000'000, saving_ns / 1000 % 1'000'000, last_ms / 1000,
              last_ms % 1000, record.devices.to_json().c_str(),
              record.is_estimated ? R"(,"estimated":true)" : "");
  members.add(R"(,"visits":%lu,"visits_begun":%lu,"first_launch":%lu,"last_launch":%lu)",
              record.visits.load(), record.visits_begun.load(),
              std::min(record.first_launch.load(), record.last_launch.load()),
              record.last_launch.load());
  const auto& copies = record.copies.entries;
  size_t copy = 0;
  for (; copy < copies.size() && copies[copy].id != 0; ++copy) {
    members.add(R"(%s"%016lx":%lu)", copy == 0 ? R"(,"copies":{)" : ",", copies[copy].id.load(),
                copies[copy].waits.load());
  }
  members.add("%s", copy > 0 ? "}" : "");
  if (!write("count", members.view(), plain_end)) return false;
  record.logged.count = count;
  record.logged.saving_ns = saving_ns;
  record.count_to_log = 2 * count;
  return true;
}

bool Log::write_totals(const char* event) {
  logged_calls_ = total_calls();
  return write(event, describe_totals(waits_, idleness_).view(),
               has_heartbeat_ ? heartbeat_end : plain_end);
}

bool Log::write_finding(const Finding& finding, SiteRecord& record, bool is_repeat) {
  std::string brief;
  std::string whole;
  for (size_t frames = usual_frames;; frames /= 2) {
    Members members = members_of(finding, frames);
    brief = members.inside();
    whole = members.raw("python", to_json(finding.stack.python, frames))
                .raw("native", to_json(finding.stack.native, frames))
                .inside();
    if (frames == 0 || has_room_for(whole)) break;
  }

  const std::lock_guard lock(mutex_);
  LoggedSite& logged = record.logged;
  if (is_repeat && logged.holders == holders_in(finding)) return true;
  if (finding.ruling.verdict >= logged.verdict) {
    logged.members = std::move(brief);
    logged.holders = holders_in(finding);
    logged.verdict = finding.ruling.verdict;
    logged.is_about_memory = is_about_memory(finding.operation.kind);
    if (!is_repeat) logged.first_time_ms = record.last_time_ms;
  }
  if (!provide_start() || !write("finding", whole, is_repeat ? repeated_end : plain_end)) {
    if (!is_repeat) logged.file = 0;
    return last_outcome_ == Outcome::reader_is_busy;
  }
  logged.file = files_;
  if (logged.is_about_memory && !has_ended_) write_totals("totals");
  return true;
}

void Log::write_event(const char* event, std::string_view members) {
  const std::lock_guard lock(mutex_);
  if (!has_ended_ && provide_start()) write(event, members, plain_end);
}

void Log::write_if_changed(const char* event, std::string members, LoggedText& logged) {
  const std::lock_guard lock(mutex_);
  if (has_ended_ || !provide_start() || (logged.file == files_ && logged.members == members))
    return;
  if (write(event, members, plain_end)) logged = {std::move(members), files_};
}

bool Log::has_room_for(std::string_view members) const {
  return members.size() + envelope_size <= file_.longest_line();
}

void Log::write_count_now(SiteRecord& record) {
  const std::lock_guard lock(mutex_);
  if (has_ended_ || record.count <= record.count_to_log) return;
  record.count_to_log = 2 * record.count;  // a log that fails is not tried at every call
  if (provide_start() && write_count(record) && total_calls() >= 2 * logged_calls_) {
    write_totals("totals");
  }
}

void Log::write_round() {
  const std::lock_guard lock(mutex_);
  is_behind_ = false;
  if (has_ended_ || !provide_start()) return;
  sites_.for_each([&](SiteRecord& record) {
    const LoggedSite& logged = record.logged;
    const bool has_news = record.count != logged.count || record.saving_ns != logged.saving_ns;
    // Repeat memory findings in each rotated file, as their cause in a server outlasts one file.
    const bool is_missing = logged.file == 0 || (logged.is_about_memory && logged.file != files_);
    if ((has_news || is_missing) && !is_behind_) write_count(record);
  });
  if (!is_behind_) write_totals("totals");
}

void Log::write_what_is_urgent() {
  if (is_behind_) return write_round();
  const std::lock_guard lock(mutex_);
  if (!has_ended_ && total_calls() > 2 * logged_calls_ && provide_start()) write_totals("totals");
}

bool Log::write_end() {
  has_ended_ = true;
  // A signal may have stopped this very thread inside the lock.
  std::unique_lock lock(mutex_, std::defer_lock);
  for (int waited_ms = 0; !lock.try_lock() && waited_ms < 1000; ++waited_ms) usleep(1000);
  file_.begin_exit();
  if (provide_start()) {
    last_outcome_ = Outcome::written;
    sites_.for_each([&](SiteRecord& record) {
      if (last_outcome_ == Outcome::written) write_count(record);
    });
    if (last_outcome_ == Outcome::written && write_totals("totals")) write_totals("end");
  }
  return last_outcome_ != Outcome::failed;
}

}  // namespace guard
