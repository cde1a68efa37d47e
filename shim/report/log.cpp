#include "shim/report/log.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>

#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/modules.hpp"
#include "shim/process/accounts.hpp"
#include "shim/process/counters.hpp"
#include "shim/report/escaping.hpp"
#include "shim/report/json.hpp"

namespace guard {
namespace {

constexpr size_t envelope_size = 512;

uint64_t peak_bytes() {
  uint64_t peak = 0;
  for (const Account& account : accounts) peak = std::max(peak, account.peak());
  return peak;
}

// Asked of the driver that is loaded, so that no variable can make a log claim the wrong thing.
bool is_simulated() {
  return find_module([](const Module& module) { return module.find("cudasim_held"); }).has_value();
}

}  // namespace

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
  return write("start", Members()
                            .text("version", GUARD_VERSION)
                            .number("ppid", getppid())
                            .number("rank", launcher_rank())
                            .text("program", program_path())
                            .raw("simulated", is_simulated() ? "true" : "false")
                            .raw("settings", to_json(settings))
                            .inside());
}

bool Log::write_finding(const Finding& finding) {
  for (size_t frames = usual_frames;; frames /= 2) {
    const std::string members = members_of(finding, frames)
                                    .raw("python", to_json(finding.stack.python, frames))
                                    .raw("native", to_json(finding.stack.native, frames))
                                    .inside();
    if (frames == 0 || members.size() + envelope_size <= file_.longest_line()) {
      return write("finding", members);
    }
  }
}

bool Log::write_fixed(const char* event, const char* format, auto... values) {
  constexpr size_t members_size = 320 + sizeof(DeviceSet::Text);
  std::array<char, members_size> members{};
  std::array<char, members_size + envelope_size> line{};
  std::snprintf(members.data(), members.size(), format, values...);
  return file_.append({line.data(), compose(line, event, members.data())});
}

bool Log::write_count(const SiteRecord& record) {
  const uint64_t wait_us = record.wait_ns / 1000;
  const int64_t last_ms = record.last_time_ms;
  const int64_t saving_us = record.saving_ns / 1000;
  return write_fixed("count",
                     R"("id":"%016lx","count":%lu,"bytes":%lu,"wait_seconds":%lu.%06lu,)"
                     R"("saving_seconds":%ld.%06ld,"last_time":%ld.%03ld,"devices":%s%s)",
                     record.id, record.count.load(), record.bytes.load(), wait_us / 1'000'000,
                     wait_us % 1'000'000, saving_us / 1'000'000, saving_us % 1'000'000,
                     last_ms / 1000, last_ms % 1000, record.devices.to_json().data(),
                     record.is_estimated ? R"(,"estimated":true)" : "");
}

bool Log::write_totals(const char* event) {
  return write_fixed(event,
                     R"("launches":%lu,"allocations":%lu,"syncs":%lu,"transfers":%lu,)"
                     R"("peak_bytes":%lu,"violations":%lu,"dropped":%lu)",
                     total(Counter::launches), total(Counter::allocations), total(Counter::syncs),
                     total(Counter::transfers), peak_bytes(), total(Counter::violations),
                     total(Counter::dropped));
}

void Log::write_news(const SiteTable& sites) {
  // A sum that changes whenever any count does.
  uint64_t activity = peak_bytes();
  for (uint8_t counter = 0; counter < static_cast<uint8_t>(Counter::count); ++counter) {
    activity += total(static_cast<Counter>(counter));
  }
  sites.for_each([&](SiteRecord& record) {
    const uint64_t count = record.count;
    activity += count;
    const int64_t saving_ns = record.saving_ns;
    const bool has_news = count != record.logged_count || saving_ns != record.logged_saving_ns;
    if (!has_news || !write_count(record)) return;
    record.logged_count = count;
    record.logged_saving_ns = saving_ns;
  });
  if (activity != logged_activity_ && write_totals("totals")) logged_activity_ = activity;
}

bool Log::write_end(const SiteTable& sites) {
  bool written = true;
  sites.for_each([&](const SiteRecord& record) { written &= write_count(record); });
  for (const char* event : {"totals", "end"}) written &= write_totals(event);
  return written;
}

}  // namespace guard
