#include "shim/startup/init.hpp"

#include "policies/site.hpp"
#include "policies/words.hpp"
#include "shim/check/check.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/text.hpp"
#include "shim/stack/trace.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/hooks.hpp"

namespace guard {
namespace {

// Where the driver was initialised, and what it read. A forked child keeps its parent's.
struct Start {
  unsigned depth = fork_depth;
  std::optional<std::string> visible{find_variable("CUDA_VISIBLE_DEVICES")};
  Stack stack;
};
std::atomic<const Start*> first_start{nullptr};

std::string shown(std::optional<std::string_view> value) {
  return value ? "'" + std::string(*value) + "'" : "unset";
}

// A static runtime has no name, but it opens a private table before it calls cuInit.
void note_if_runtime(const Call& call) {
  const auto module = module_at(call.caller());
  if (module && base_name(module->path()).starts_with("libcudart")) {
    end_deferral_for(call.caller(), call.name());
  }
}

DeviceCount count_for_init(unsigned flags) {
  if (!defers_init()) return {};
  const std::string_view why = why_init_cannot_wait(settings(), runtime_is_in_use(), flags);
  return why.empty() ? count_without_driver() : DeviceCount{.why_driver_is_needed = why};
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

void note_fork() {
  change_pending_contexts([](PendingContexts& stack) { stack = {}; });
  if (driver_is_initialised() && settings().init != Level::allow) watch::set(watch::forked, true);
}

void check_use_after_fork(std::string_view api) {
  if (!needs_driver(api) && api != "cuInit" && api != "cuDeviceGetCount") return;
  if ((watch::in_process.fetch_and(~watch::forked) & watch::forked) == 0) return;
  const Undisturbed undisturbed;
  const std::string remark =
      ", and the child calls " + std::string(api) + " at " + describe(find_site(Trace().stack()));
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

CUresult hooks::initialise(Call& call, unsigned flags) {
  check_visibility(call.name());
  if (defers_init() || watch::any(watch::deferring)) note_if_runtime(call);
  if (defers_init() && driver_is_initialised()) return call();

  const DeviceCount counted = count_for_init(flags);
  const Verdict verdict = check(
      {.kind = Kind::init, .api = call.name(), .needed_because = counted.why_driver_is_needed});
  if (verdict == Verdict::refused) return CUDA_ERROR_NOT_PERMITTED;
  if (settings().enforcing() && settings().cpu_only) return CUDA_ERROR_NO_DEVICE;
  if (verdict == Verdict::deferred) {
    if (counted.devices == 0) return CUDA_ERROR_NO_DEVICE;
    defer_init();
    return CUDA_SUCCESS;
  }
  const CUresult result = call();
  if (result == CUDA_SUCCESS) note_driver_initialised();
  return result;
}

CUresult hooks::count_devices(Call& call, int* count) {
  check_visibility(call.name());
  if (!watch::any(watch::init_pending)) return call();
  const DeviceCount counted = count != nullptr
                                  ? count_without_driver()
                                  : DeviceCount{.why_driver_is_needed = "its argument is null"};
  if (count != nullptr && counted.why_driver_is_needed.empty()) {
    *count = counted.devices;
    return CUDA_SUCCESS;
  }
  const CUresult result =
      run_deferred({.api = call.name(), .because = counted.why_driver_is_needed, .driver = true});
  return result == CUDA_SUCCESS ? call() : result;
}

CUresult hooks::open_private_table(Call& call) {
  if (defers_init() || watch::any(watch::deferring)) end_deferral_for(call.caller(), call.name());
  return call();
}

}  // namespace guard
