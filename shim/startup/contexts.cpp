#include "shim/startup/hooks.hpp"

#include "shim/activity/recording.hpp"
#include "shim/check/check.hpp"
#include "shim/memory/charges.hpp"
#include "shim/memory/contexts.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/init.hpp"

namespace guard::hooks {
namespace {

// The driver pops a current context that ends. cuCtxDetach ends one only on its last reference.
CUresult end_context(Call& call, CUcontext context, bool always_ends) {
  if (!watch::any(watch::memory | watch::deferring)) return call();
  const auto generation = Locked<ContextGenerations>()->of_created(context);
  const bool was_current = driver::current_context() == context;
  const int device = generation ? driver::device_of(context).value_or(no_device) : no_device;
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;

  const bool popped = was_current && (always_ends || driver::current_context() != context);
  if (popped) change_pending_contexts(&PendingContexts::pop_real);
  if (generation && (always_ends || popped)) {
    Locked<ContextGenerations>()->end_created(*generation);
    give_back_all_of(*generation);
    if (is_tracked(device)) {
      cards[device].has_context = driver::primary_context_active(device) == true;
    }
  }
  return result;
}

}  // namespace

CUresult create_context(Call& call, CUcontext* context, unsigned /*flags*/, CUdevice device) {
  if (!admit_device(call.name(), device)) return CUDA_ERROR_NOT_PERMITTED;
  const Operation creation{
      .kind = Kind::context,
      .api = call.name(),
      .device = device,
      .needed_because = watch::any(watch::deferring) ? "only a primary context can wait" : ""};
  // The driver has its own error for a call with no such device, or before cuInit.
  const bool judged =
      settings().context != Level::allow && context != nullptr && driver::has_device(device);
  if (judged && check(creation) == Verdict::refused) return CUDA_ERROR_NOT_PERMITTED;

  call.note_request({device, 0});
  const CUresult result = call();
  if (result != CUDA_SUCCESS || context == nullptr) return result;
  note_context(device);
  note_work(Work::context);
  change_pending_contexts(&PendingContexts::push_real);
  if (watch::any(watch::memory)) Locked<ContextGenerations>()->add(*context);
  return result;
}

CUresult destroy_context(Call& call, CUcontext context) { return end_context(call, context, true); }

CUresult detach_context(Call& call, CUcontext context) { return end_context(call, context, false); }

}  // namespace guard::hooks
