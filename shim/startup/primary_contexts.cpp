#include "shim/startup/hooks.hpp"

#include "shim/activity/recording.hpp"
#include "shim/check/check.hpp"
#include "shim/host/per_process.hpp"
#include "shim/memory/charges.hpp"
#include "shim/memory/contexts.hpp"
#include "shim/memory/queued.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/init.hpp"

namespace guard::hooks {
namespace {

// Applies `change` to a context that is still deferred. Returns false if the context is real.
template <typename Change>
bool while_deferred(CUdevice device, Change change) {
  if (!watch::any(watch::deferring) || !is_tracked(device)) return false;
  DeferredContext& deferred = deferred_context(device);
  const std::lock_guard lock(deferred.mutex);
  return deferred.real == nullptr && change(deferred.retains);
}

bool retain_deferred(CUdevice device) {
  return while_deferred(device, [device](DeferredRetains& retains) {
    retains.retain();
    return deferred_context(device).issued = true;
  });
}

CUresult create_now(const Call& call, CUdevice device) {
  CUcontext context = placeholder_for(device);
  return run_deferred({.api = call.name(), .handle = &context});
}

std::string_view why_it_cannot_wait(CUdevice device) {
  if (!watch::any(watch::deferring)) return {};
  return why_context_cannot_wait(device, deferral_has_ended(),
                                 is_tracked(device) && deferred_context(device).real != nullptr);
}

// Makes a call that retains the real context.
CUresult call_retaining(Call& call, CUdevice device) {
  call.note_request({device, 0});
  const CUresult result = call();
  if (result == CUDA_SUCCESS) note_context(device);
  if (result == CUDA_SUCCESS && watch::any(watch::memory) && is_tracked(device)) {
    Locked<ContextGenerations>()->note_retain(device);
  }
  return result;
}

// The real context is about to exist, so the driver takes over any count that was kept for it.
CUresult retain_real(Call& call, CUcontext* context, CUdevice device) {
  const auto revive = [](DeferredRetains& retains) {
    return retains.is_active = retains.count > 0;
  };
  CUresult result = while_deferred(device, revive) ? create_now(call, device) : CUDA_SUCCESS;
  if (result == CUDA_SUCCESS) result = call_retaining(call, device);
  if (result == CUDA_SUCCESS && watch::any(watch::deferring) && is_tracked(device)) {
    while_deferred(device, [&](DeferredRetains& /*none*/) {
      if (deferred_context(device).issued) deferred_context(device).real = *context;
      return true;
    });
    *context = handle_for_caller(call.caller(), *context);
  }
  return result;
}

// Makes a call that may end the real context.
CUresult end_real(Call& call, CUdevice device) {
  if (!watch::any(watch::memory) || !is_tracked(device)) return call();
  const CUresult result = call();
  const uint64_t retains = Locked<ContextGenerations>()->retains(device);
  if (result == CUDA_SUCCESS && driver::primary_context_active(device) == false) {
    if (const auto generation = Locked<ContextGenerations>()->end_primary(device, retains)) {
      cards[device].has_context = false;
      give_back_all_of(*generation);
    }
  }
  return result;
}

}  // namespace

CUresult retain_primary(Call& call, CUcontext* context, CUdevice device) {
  if (!admit_device(call.name(), device)) return CUDA_ERROR_NOT_PERMITTED;
  const bool watched = settings().context != Level::allow || watch::any(watch::recording);
  if (context == nullptr || !watched) return call_retaining(call, device);
  const auto exists = driver::primary_context_active(device);
  if (!exists) return call_retaining(call, device);  // no such device, or no driver yet
  if (*exists) return retain_real(call, context, device);

  const std::string_view why = why_it_cannot_wait(device);
  const Verdict verdict = is_deferred(device) && why.empty() ? Verdict::deferred
                                                             : check({.kind = Kind::context,
                                                                      .api = call.name(),
                                                                      .device = device,
                                                                      .needed_because = why});
  if (verdict == Verdict::refused) return CUDA_ERROR_NOT_PERMITTED;
  if (verdict == Verdict::deferred && retain_deferred(device)) {
    *context = placeholder_for(device);
    return CUDA_SUCCESS;
  }
  const CUresult result = retain_real(call, context, device);
  if (result == CUDA_SUCCESS) note_work(Work::context);
  return result;
}

CUresult release_primary(Call& call, CUdevice device) {
  bool was_last = false;
  const bool released = while_deferred(device, [&](DeferredRetains& retains) {
    if (retains.count == 0) return false;
    retains.release();
    was_last = retains.count == 0;
    return true;
  });
  // The last release also resets the context's flags, which the driver keeps.
  if (was_last && driver::primary_context_active(device) == false) {
    GUARD_REAL(cuDevicePrimaryCtxReset_v2, device);
  }
  return released ? CUDA_SUCCESS : end_real(call, device);
}

CUresult reset_primary(Call& call, CUdevice device) {
  while_deferred(device, [](DeferredRetains& retains) { return retains.is_active = false; });
  return end_real(call, device);
}

CUresult get_primary_state(Call& call, CUdevice device, unsigned* /*flags*/, int* active) {
  // Check this before the call, during which another thread may create the real context.
  const bool deferred = is_deferred(device);
  const CUresult result = call();
  if (result == CUDA_SUCCESS && active != nullptr && deferred) *active = 1;
  return result;
}

CUresult create_green_context(Call& call, CUgreenCtx* /*context*/, CUdevResourceDesc /*resources*/,
                              CUdevice device) {
  if (!admit_device(call.name(), device)) return CUDA_ERROR_NOT_PERMITTED;
  if (is_deferred(device)) {
    const CUresult result = create_now(call, device);
    return result == CUDA_SUCCESS ? call_retaining(call, device) : result;
  }
  const Operation creation{
      .kind = Kind::context,
      .api = call.name(),
      .device = device,
      .needed_because = watch::any(watch::deferring) ? "a green context cannot wait" : ""};
  const bool creates =
      settings().context != Level::allow && driver::primary_context_active(device) == false;
  if (creates && check(creation) == Verdict::refused) return CUDA_ERROR_NOT_PERMITTED;
  const CUresult result = call_retaining(call, device);
  if (result == CUDA_SUCCESS) note_work(Work::context);
  return result;
}

CUresult destroy_green_context(Call& call, CUgreenCtx context) {
  CUcontext handle = nullptr;
  if (context == nullptr || GUARD_REAL(cuCtxFromGreenCtx, &handle, context) != CUDA_SUCCESS) {
    return call();
  }
  forget_queued(handle);
  return end_real(call, driver::device_of(handle).value_or(no_device));
}

}  // namespace guard::hooks
