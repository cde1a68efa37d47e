#include "shim/startup/deferral.hpp"

#include <algorithm>
#include <string>

#include "shim/activity/recording.hpp"
#include "shim/check/check.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/placeholders.hpp"

namespace guard {
namespace {

// The modules that use NVIDIA's private tables.
struct TableUsers {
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

// Only the driver knows how each call fails on a context that was released or reset, so such a
// context is made and ended again.
void end_again(const DeferredContext& deferred, int device) {
  unsigned flags = 0;
  int active = 0;
  GUARD_REAL(cuDevicePrimaryCtxGetState, device, &flags, &active);
  if (deferred.retains == 0) GUARD_REAL(cuDevicePrimaryCtxRelease_v2, device);
  if (deferred.retains > 0) GUARD_REAL(cuDevicePrimaryCtxReset_v2, device);
  GUARD_REAL(cuDevicePrimaryCtxSetFlags_v2, device, flags);
}

// Leaves `created` false if another thread got there first.
CUresult create(int device, bool& created) {
  DeferredContext& deferred = deferred_context(device);
  const std::lock_guard lock(deferred.mutex);
  if (deferred.real != nullptr) return CUDA_SUCCESS;
  if (!deferred.issued) return CUDA_ERROR_NOT_INITIALIZED;  // it is the parent process's

  CUcontext context = nullptr;
  for (unsigned done = 0; done < std::max(deferred.retains, 1U); ++done) {
    const CUresult result = GUARD_REAL(cuDevicePrimaryCtxRetain, &context, device);
    if (result != CUDA_SUCCESS) return result;  // only the first can fail
  }
  if (!deferred.active) end_again(deferred, device);
  deferred.real = context;
  created = true;
  return CUDA_SUCCESS;
}

void report_creation(int device, std::string_view api) {
  const std::string why = std::string(api) + " needs it now";
  check({.kind = Kind::context, .api = api, .device = device, .needed_because = why});
  note_work(Work::context);
}

GUARD_THREAD_LOCAL int chosen_device = 0;

}  // namespace

CUresult realise(int device, std::string_view api) {
  if (deferred_context(device).real != nullptr) return CUDA_SUCCESS;
  bool created = false;
  const CUresult result = create(device, created);
  if (created) report_creation(device, api);
  return result;
}

CUresult realise(CUcontext& context, std::string_view api) {
  const auto device = device_of_placeholder(context);
  if (!device) return CUDA_SUCCESS;
  const CUresult result = realise(*device, api);
  if (result == CUDA_SUCCESS) context = deferred_context(*device).real;
  return result;
}

CUresult settle(std::string_view api) {
  if (!watch::any(watch::unsettled)) return CUDA_SUCCESS;
  CUcontext context = placeholder_for(*gaps::current());
  CUresult result = realise(context, api);
  if (result == CUDA_SUCCESS) result = GUARD_REAL(cuCtxPushCurrent_v2, context);
  if (result != CUDA_SUCCESS) return result;
  gaps::pop();
  gaps::driver_pushed();
  return CUDA_SUCCESS;
}

CUresult provide_contexts(std::string_view api, unsigned contexts, std::span<uint64_t> arguments) {
  for (size_t at = 0; contexts >> at != 0; ++at) {
    if ((contexts >> at & 1) == 0) continue;
    auto context = reinterpret_cast<CUcontext>(arguments[at]);
    if (const CUresult result = realise(context, api); result != CUDA_SUCCESS) return result;
    arguments[at] = reinterpret_cast<uint64_t>(context);
  }
  return watch::any(watch::unsettled) && needs_current_context(api) ? settle(api) : CUDA_SUCCESS;
}

CUcontext shown_to(const void* caller, CUcontext context) {
  const auto device = device_of_realised(context);
  if (!device || (deferral_has_ended() && per_process<TableUsers>().holds(caller))) return context;
  return placeholder_for(*device);
}

void end_deferral_for(const void* caller, std::string_view api) {
  auto& users = per_process<TableUsers>();
  if (const auto module = users.holds(caller) ? std::nullopt : module_at(caller)) {
    const std::lock_guard lock(users.mutex);
    users.modules.push_back(*module);
  }
  users.any = true;
  // An error surfaces at the next call that needs that context.
  for (int device = 0; device < most_devices; ++device) {
    if (deferred_context(device).active) realise(device, api);
  }
  settle(api);
}

bool runtime_is_in_use() { return per_process<TableUsers>().any; }

bool deferral_has_ended() {
  return runtime_is_in_use() || per_process<TableUsers>().expected || owed_device();
}

std::optional<int> owed_device() {
  return watch::any(watch::device_owed) ? std::optional(chosen_device) : std::nullopt;
}

void owe_device(std::optional<int> device) {
  watch::in_thread.raised &= ~watch::device_owed;
  if (!device) return;
  per_process<TableUsers>().expected = true;
  chosen_device = *device;
  watch::in_thread.raised |= watch::device_owed;
}

CUresult pay_device(std::string_view api) {
  const auto device = owed_device();
  if (!device || !(needs_current_context(api) || api.starts_with("cuCtx"))) return CUDA_SUCCESS;
  const bool creates = driver::primary_context_active(*device) == false;
  CUcontext context = nullptr;
  CUresult result = GUARD_REAL(cuDevicePrimaryCtxRetain, &context, *device);
  if (result == CUDA_SUCCESS) result = GUARD_REAL(cuCtxSetCurrent, context);
  if (result != CUDA_SUCCESS) return result;
  owe_device(std::nullopt);
  if (creates) report_creation(*device, api);
  return CUDA_SUCCESS;
}

}  // namespace guard
