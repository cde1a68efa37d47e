#include "shim/startup/driver_start.hpp"

#include <mutex>

#include "policies/site.hpp"
#include "policies/words.hpp"
#include "shim/check/check.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/libraries.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/text.hpp"
#include "shim/stack/trace.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/inventory.hpp"

namespace guard {
namespace {

// A forked child keeps its parent's.
struct Start {
  unsigned depth = fork_depth;
  std::optional<std::string> visible{find_variable("CUDA_VISIBLE_DEVICES")};
  Stack stack;
};
std::atomic<const Start*> first_start{nullptr};

bool is_free_of_driver(std::string_view api) {
  return listed("cuDriverGetVersion cuGetError* cuGetProcAddress*", api);
}

bool uses_mps() {
  const std::string folder(find_variable("CUDA_MPS_PIPE_DIRECTORY").value_or(""));
  return !folder.empty() || file_exists("/tmp/nvidia-mps/control");
}

[[gnu::noinline]] void report_fork(std::string_view api) {
  if ((watch::in_process.fetch_and(~watch::forked) & watch::forked) == 0) return;
  const Undisturbed undisturbed;
  const std::string remark =
      ", and the child calls " + std::string(api) + " at " + describe(find_site(Trace().stack()));
  check_at(first_start.load()->stack, {.kind = Kind::fork, .api = api, .remark = remark});
}

std::string shown(std::optional<std::string_view> value) {
  return value ? "'" + std::string(*value) + "'" : "unset";
}

}  // namespace

bool defers_start() { return settings().enforcing() && settings().init == Level::defer; }

Forecast forecast_devices() {
  if (uses_mps()) return {.doubt = "only the driver can count devices under MPS"};
  if (!inventory().doubt.empty()) return {.doubt = inventory().doubt};
  const auto count = count_visible(find_variable("CUDA_VISIBLE_DEVICES"), inventory().uuids);
  if (!count) return {.doubt = "only the driver can read this CUDA_VISIBLE_DEVICES"};
  return {*count};
}

CUresult make_driver_ready(std::string_view api) {
  if (!watch::any(watch::driver_unready) || is_free_of_driver(api)) return CUDA_SUCCESS;
  if (watch::any(watch::forked)) report_fork(api);
  if (api == "cuInit" || api == "cuDeviceGetCount") return CUDA_SUCCESS;  // their hooks know best
  const CUresult result = pay_start(api, std::string(api) + " needs it now");
  return result == CUDA_SUCCESS ? pay_device(api) : result;
}

CUresult pay_start(std::string_view api, std::string_view because) {
  struct Starting {
    std::mutex mutex;
  };
  if (!watch::any(watch::start_owed)) return CUDA_SUCCESS;
  const Undisturbed undisturbed;
  std::unique_lock lock(per_process<Starting>().mutex);
  if (!watch::any(watch::start_owed)) return CUDA_SUCCESS;
  // After a failure it stays owed, so that every call gets the driver's reason.
  const CUresult result = GUARD_REAL(cuInit, 0U);
  if (result == CUDA_SUCCESS) note_start();
  lock.unlock();
  check({.kind = Kind::init, .api = api, .needed_because = because});
  return result;
}

void note_start() {
  const Undisturbed undisturbed;
  if (!has_started()) {
    auto* start = new Start;
    if (settings().init != Level::allow) start->stack = Trace().stack();
    const Start* none = nullptr;
    if (!first_start.compare_exchange_strong(none, start)) delete start;
  }
  watch::set(watch::start_owed, false);
  per_process<Reporter>().keep_log_current();
}

bool has_started() { return first_start.load() != nullptr; }

void note_fork() {
  if (has_started() && settings().init != Level::allow) watch::set(watch::forked, true);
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
