#include "shim/startup/deferral.hpp"

#include <unistd.h>

#include <algorithm>

#include "shim/activity/recording.hpp"
#include "shim/check/check.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/init.hpp"
#include "shim/startup/questions.hpp"

namespace guard {
namespace {

// A placeholder's address is the handle of a deferred context. It points at readable zeros, so that
// the driver finds no context there if it gets the handle by a route that we cannot see.
struct alignas(64) Placeholder {};
constinit std::array<Placeholder, max_devices> placeholders{};

using DeferredContexts = std::array<DeferredContext, max_devices>;

GUARD_THREAD_LOCAL int chosen_device = 0;

// The modules that hold a CUDA runtime, shared or static.
struct Runtimes {
  std::mutex mutex;
  std::vector<Module> modules;
  std::atomic<bool> any{false};
  std::atomic<bool> expected{false};
  unsigned epoch = 0;

  bool holds(const void* address) {
    const std::lock_guard lock(mutex);
    if (epoch != unload_epoch) {
      epoch = unload_epoch;
      std::erase_if(modules, [](const Module& module) { return !module.is_loaded(); });
    }
    return std::any_of(modules.begin(), modules.end(),
                       [address](const Module& module) { return module.contains(address); });
  }
};

void report(Kind kind, const Needs& needs, int device = no_device) {
  const std::string because =
      needs.because.empty() ? std::string(needs.api) + " needs it now" : std::string(needs.because);
  const std::string_view remark = kind == Kind::init ? remark_on_stale_answers() : "";
  check({.kind = kind,
         .api = needs.api,
         .device = device,
         .needed_because = because,
         .remark = remark});
  if (kind == Kind::context) note_work(Work::context);
}

// The first thread here calls cuInit. That call may be waiting for a second thread, such as a
// profiler's, so others go on as soon as the driver answers, or call cuInit too after two seconds.
CUresult run_deferred_init(const Needs& needs) {
  struct Init {
    std::atomic<bool> in_progress{false};
  };
  constexpr int64_t patience_ns = 2'000'000'000;
  const Undisturbed undisturbed;
  auto& in_progress = per_process<Init>().in_progress;
  for (const int64_t began_ns = monotonic_ns(); in_progress.exchange(true); usleep(1000)) {
    if (driver::device_count()) return CUDA_SUCCESS;
    if (monotonic_ns() - began_ns > patience_ns) return GUARD_REAL(cuInit, 0U);
  }
  const bool is_pending = watch::any(watch::init_pending);
  const CUresult result = is_pending ? GUARD_REAL(cuInit, 0U) : CUDA_SUCCESS;
  if (is_pending && result == CUDA_SUCCESS) note_driver_initialised();
  in_progress = false;
  if (is_pending) report(Kind::init, needs);
  return result;
}

// The runtime adopts whichever context is current.
CUresult run_deferred_set_device(const Needs& needs) {
  const bool creates = driver::primary_context_active(chosen_device) == false;
  CUcontext context = nullptr;
  CUresult result = GUARD_REAL(cuDevicePrimaryCtxRetain, &context, chosen_device);
  if (result == CUDA_SUCCESS) result = GUARD_REAL(cuCtxSetCurrent, context);
  if (result != CUDA_SUCCESS) return result;
  note_context(chosen_device);
  defer_set_device(std::nullopt);
  watch::knows_device = false;
  if (creates) report(Kind::context, needs, chosen_device);
  return CUDA_SUCCESS;
}

// Only the driver knows how each call fails on a context that was released or reset, so such a
// context is created and then released or reset again.
void deactivate_again(int device, DeferredRetains retains) {
  unsigned flags = 0;
  int active = 0;
  GUARD_REAL(cuDevicePrimaryCtxGetState, device, &flags, &active);
  if (retains.count == 0) GUARD_REAL(cuDevicePrimaryCtxRelease_v2, device);
  if (retains.count > 0) GUARD_REAL(cuDevicePrimaryCtxReset_v2, device);
  GUARD_REAL(cuDevicePrimaryCtxSetFlags_v2, device, flags);
}

// Retains the real context as often as the program has retained its placeholder, which may change
// meanwhile. If threads race, the first to finish wins and the others release their retains.
CUresult create_deferred_context(int device, const Needs& needs) {
  DeferredContext& deferred = deferred_context(device);
  if (deferred.real != nullptr) return CUDA_SUCCESS;
  if (!deferred.issued) return CUDA_ERROR_NOT_INITIALIZED;  // the placeholder is the parent's

  CUcontext context = nullptr;
  std::unique_lock lock(deferred.mutex);
  const auto wanted = [&] { return deferred.real ? 0 : std::max(deferred.retains.count, 1U); };
  for (unsigned held = 0; held != wanted(); lock.lock()) {
    const bool retains = held < wanted();
    lock.unlock();
    const CUresult result = retains ? GUARD_REAL(cuDevicePrimaryCtxRetain, &context, device)
                                    : GUARD_REAL(cuDevicePrimaryCtxRelease_v2, device);
    if (result != CUDA_SUCCESS) return result;
    held = retains ? held + 1 : held - 1;
  }
  if (deferred.real != nullptr) return CUDA_SUCCESS;
  deferred.real = context;
  const DeferredRetains retains = deferred.retains;
  lock.unlock();
  note_context(device);
  if (!retains.is_active) deactivate_again(device, retains);
  report(Kind::context, needs, device);
  return CUDA_SUCCESS;
}

CUresult replace_placeholder(CUcontext& context, const Needs& needs) {
  const auto device = device_of_placeholder(context);
  if (!device) return CUDA_SUCCESS;
  const CUresult result = create_deferred_context(*device, needs);
  if (result == CUDA_SUCCESS) context = deferred_context(*device).real;
  return result;
}

CUresult make_pending_context_current(const Needs& needs) {
  CUcontext context = placeholder_for(watch::pending_device);
  CUresult result = replace_placeholder(context, needs);
  if (result == CUDA_SUCCESS) result = GUARD_REAL(cuCtxPushCurrent_v2, context);
  if (result != CUDA_SUCCESS) return result;
  change_pending_contexts([](PendingContexts& stack) { stack.pop(), stack.push_real(); });
  return CUDA_SUCCESS;
}

}  // namespace

Needs needs_of(std::string_view api) {
  const unsigned now = watch::now();
  const bool driver =
      (now & (watch::init_pending | watch::set_device_pending)) != 0 && needs_driver(api);
  const bool context = (now & (watch::context_pending | watch::set_device_pending)) != 0 &&
                       needs_current_context(api);
  return {.api = api,
          .driver = driver,
          .chosen_device = driver && (context || api.starts_with("cuCtx")),
          .current_context = context};
}

CUresult run_deferred(const Needs& needs) {
  if (needs.driver && watch::any(watch::init_pending)) {
    if (const CUresult failure = run_deferred_init(needs)) return failure;
  }
  if (needs.chosen_device && watch::any(watch::set_device_pending)) {
    if (const CUresult failure = run_deferred_set_device(needs)) return failure;
  }
  if (needs.handle != nullptr) {
    if (const CUresult failure = replace_placeholder(*needs.handle, needs)) return failure;
  }
  for (size_t at = 0; needs.context_arguments >> at != 0; ++at) {
    if ((needs.context_arguments >> at & 1) == 0) continue;
    auto context = reinterpret_cast<CUcontext>(needs.arguments[at]);
    if (const CUresult failure = replace_placeholder(context, needs)) return failure;
    needs.arguments[at] = reinterpret_cast<uint64_t>(context);
  }
  const bool needs_push = needs.current_context && watch::any(watch::context_pending);
  return needs_push ? make_pending_context_current(needs) : CUDA_SUCCESS;
}

void defer_init() { watch::set(watch::init_pending, true); }

bool defers_init() { return settings().enforcing() && settings().init == Level::defer; }

std::optional<int> pending_set_device() {
  return watch::any(watch::set_device_pending) ? std::optional(chosen_device) : std::nullopt;
}

void defer_set_device(std::optional<int> device) {
  watch::set_in_thread(watch::set_device_pending, device.has_value());
  if (!device) return;
  per_process<Runtimes>().expected = true;
  chosen_device = *device;
}

CUcontext placeholder_for(int device) { return reinterpret_cast<CUcontext>(&placeholders[device]); }

std::optional<int> device_of_placeholder(const void* handle) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(placeholders.data());
  if (offset >= sizeof placeholders || offset % sizeof(Placeholder) != 0) return std::nullopt;
  return static_cast<int>(offset / sizeof(Placeholder));
}

CUcontext handle_for_caller(const void* caller, CUcontext context) {
  const auto& all = per_process<DeferredContexts>();
  for (int device = 0; context != nullptr && device < max_devices; ++device) {
    if (all[device].real.load(std::memory_order_relaxed) != context) continue;
    const bool is_runtime = deferral_has_ended() && per_process<Runtimes>().holds(caller);
    return is_runtime ? context : placeholder_for(device);
  }
  return context;
}

DeferredContext& deferred_context(int device) { return per_process<DeferredContexts>()[device]; }

bool is_deferred(int device) {
  if (!watch::any(watch::deferring) || !is_tracked(device)) return false;
  DeferredContext& deferred = deferred_context(device);
  const std::lock_guard lock(deferred.mutex);
  return deferred.real == nullptr && deferred.retains.is_active;
}

void end_deferral_for(const void* caller, std::string_view api) {
  auto& runtimes = per_process<Runtimes>();
  if (const auto module = runtimes.holds(caller) ? std::nullopt : module_at(caller)) {
    const std::lock_guard lock(runtimes.mutex);
    runtimes.modules.push_back(*module);
  }
  runtimes.any = true;
  // An error surfaces at the next call that needs that context.
  for (int device = 0; device < max_devices; ++device) {
    CUcontext context = placeholder_for(device);
    if (is_deferred(device)) run_deferred({.api = api, .handle = &context});
  }
  run_deferred({.api = api, .current_context = true});
}

bool runtime_is_in_use() { return per_process<Runtimes>().any; }

bool deferral_has_ended() {
  return runtime_is_in_use() || per_process<Runtimes>().expected || pending_set_device();
}

}  // namespace guard
