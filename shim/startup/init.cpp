#include "shim/startup/init.hpp"

#include "policies/deferral.hpp"
#include "policies/site.hpp"
#include "shim/check/check.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/report/project.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/wording.hpp"
#include "shim/stack/trace.hpp"

namespace guard {
namespace {

// Records where cuInit ran and which devices were visible. A forked child keeps its parent's.
struct Start {
  unsigned depth = fork_depth;
  std::optional<std::string> visible{find_variable("CUDA_VISIBLE_DEVICES")};
  Stack stack;
};
std::atomic<const Start*> first_start{nullptr};

std::string shown(std::optional<std::string_view> value) {
  return value ? "'" + std::string(*value) + "'" : "unset";
}

}  // namespace

void watch_startup() {
  watch::set(watch::deferring, settings().enforcing() && settings().context == Level::defer);
}

void note_driver_initialised() {
  const Undisturbed undisturbed;
  if (!driver_is_initialised()) {
    auto* start = new Start;
    if (settings().init != Level::allow) start->stack = Trace().stack();
    const Start* none = nullptr;
    if (!first_start.compare_exchange_strong(none, start)) delete start;
  }
  watch::set(watch::init_pending, false);
  per_process<Reporter>().keep_log_current();
}

bool driver_is_initialised() { return first_start.load() != nullptr; }

bool was_started_before_fork() {
  const Start* start = first_start.load();
  return start != nullptr && start->depth != fork_depth;
}

std::optional<std::string> visibility_at_start() {
  const Start* start = first_start.load();
  return start != nullptr ? start->visible : Start().visible;
}

void note_fork() {
  if (driver_is_initialised() && settings().init != Level::allow) watch::set(watch::forked, true);
}

void check_use_after_fork(std::string_view api) {
  if (!needs_driver(api) && api != "cuInit" && api != "cuDeviceGetCount") return;
  if ((watch::in_process.fetch_and(~watch::forked) & watch::forked) == 0) return;
  const Undisturbed undisturbed;
  Trace trace;
  const std::string remark = ", and the child calls " + std::string(api) + " at " +
                             describe(find_site(trace.stack()), find_user_site(trace.stack()));
  check_at(first_start.load()->stack, {.kind = Kind::fork, .api = api, .remark = remark});
}

void check_visibility(std::string_view api) {
  static std::atomic<bool> reported{false};
  const Start* start = first_start.load();
  if (start == nullptr || start->depth != fork_depth || settings().init == Level::allow) return;
  const auto now = find_variable("CUDA_VISIBLE_DEVICES");
  if (now == start->visible || reported.exchange(true)) return;
  const std::string remark = ", and the driver read it as " + shown(start->visible) +
                             " here, before it became " + shown(now);
  check_at(start->stack, {.kind = Kind::late_visibility, .api = api, .remark = remark});
}

}  // namespace guard
