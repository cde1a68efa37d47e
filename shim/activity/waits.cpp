#include "shim/activity/waits.hpp"

#include <utility>

#include "shim/activity/budgets.hpp"
#include "shim/check/caller.hpp"
#include "shim/check/check.hpp"
#include "shim/check/scopes.hpp"
#include "shim/check/whereabouts.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/reserve.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/reporter.hpp"

namespace guard {
namespace {

GUARD_THREAD_LOCAL WaitGrouper grouper;
GUARD_THREAD_LOCAL std::optional<Direction> last_transfer;  // since the last synchronisation

StreamSet bit_of(CUstream stream) { return stream_bit(reinterpret_cast<uintptr_t>(stream)); }

bool is_copy(const Call& call) { return call.name().starts_with("cuMemcpy"); }

StreamSet drained_by(const Call& call) {
  if (call.event() != nullptr) return Locked<SavingEstimator>()->drained_by(call.event());
  return is_copy(call) || call.name().starts_with("cuStream") ? bit_of(call.stream()) : all_streams;
}

void estimate_saving(const Operation& wait, int64_t began_ns, StreamSet drained, Saving* saving) {
  const Locked<SavingEstimator> estimator;
  estimator->note_wait(
      {began_ns, static_cast<int64_t>(wait.wait_ns), monotonic_ns(), drained, saving});
  watch::noted_streams.store(0, std::memory_order_relaxed);
}

Saving* saving_of(const Operation& wait, const StackFacts& facts, Verdict verdict) {
  if (verdict == Verdict::allow) return nullptr;
  SiteRecord* record = per_process<Reporter>().sites().find(finding_id(wait, facts.site_hash));
  return record != nullptr ? &record->saving_ns : nullptr;
}

// This is not inlined, so that a wait to which no policy applies needs no stack space for a trace.
[[gnu::noinline]] Verdict check_at_site(const Call& call, Operation wait, int64_t began_ns) {
  Caller caller;
  const StackFacts& facts = caller.facts;
  const bool is_synchronisation = !wait.is_hidden;
  const bool is_free = wait.is_hidden && !is_copy(call);
  if (!is_free) {
    wait.is_hidden = is_hidden_wait(facts.origin, caller.scope.is_explicit, is_synchronisation);
  }
  wait.is_for_transfer &= !is_free && !facts.origin.is_synchronize;
  wait.can_fail = !is_free && facts.wait_place.can_fail;
  wait.calls = grouper.continues(facts.wait_place, wait.api) ? 0 : 1;
  wait.device = driver::current_device().value_or(no_device);

  const Verdict verdict = check(caller, wait);
  if (verdict == Verdict::refused) grouper.end_call();
  const bool is_spent = wait.calls > 0 && caller.scope.sync != SyncLevel::allow &&
                        !is_librarys_own_call(facts.origin);
  if (is_spent && watch::any(watch::budgets)) spend_from_budgets(Measure::syncs, wait.api, 1);
  if (!facts.origin.is_background) {
    estimate_saving(wait, began_ns, drained_by(call), saving_of(wait, facts, verdict));
  }
  return verdict;
}

}  // namespace

WaitInProgress::WaitInProgress(std::string_view api, Caller* caller) {
  if (!watch::any(watch::logging) || is_short_of_memory()) return;
  const Undisturbed undisturbed;
  const NamedLine* place = caller != nullptr ? place_of(*caller) : place_of_call();
  slot_ = per_process<Reporter>().ongoing_waits().begin({place, api.data(), monotonic_ns()});
}

CUresult check_wait(const Call& call, Wait wait, int64_t began_ns) {
  const int64_t length_ns = monotonic_ns() - began_ns;
  const Undisturbed undisturbed;
  const auto direction = wait == Wait::asked_for ? std::exchange(last_transfer, {}) : last_transfer;
  const Operation operation{.kind = Kind::sync,
                            .api = call.name(),
                            .direction = direction.value_or(Direction::host_to_device),
                            .wait_ns = static_cast<uint64_t>(length_ns),
                            .is_hidden = wait == Wait::hidden,
                            .is_for_transfer = direction.has_value()};
  const WaitFilter filter = wait_filter.load(std::memory_order_acquire);
  if (filter != nullptr && filter(operation, began_ns, call.stream())) return CUDA_SUCCESS;
  if (watch::any(watch::counting)) count(Counter::syncs);
  if (!watch::any(watch::budgets | watch::inherited_scopes) &&
      screen(settings(), current_scope(), operation) == Verdict::allow) {
    grouper.end_call();
    estimate_saving(operation, began_ns, drained_by(call), nullptr);
    return CUDA_SUCCESS;
  }
  const bool is_refused = check_at_site(call, operation, began_ns) == Verdict::refused;
  return is_refused ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

Verdict report_wait(Caller& caller, const Operation& wait, int64_t began_ns,
                    std::optional<StreamSet> drained) {
  const Verdict verdict = check(caller, wait);
  if (drained) estimate_saving(wait, began_ns, *drained, saving_of(wait, caller.facts, verdict));
  return verdict;
}

void spend_wait(std::string_view api) {
  if (watch::any(watch::counting)) count(Counter::syncs);
  if (watch::any(watch::budgets) && current_scope().sync != SyncLevel::allow) {
    spend_from_budgets(Measure::syncs, api, 1);
  }
}

void note_transfer(Direction direction) { last_transfer = direction; }

void end_idle_time(CUstream stream) {
  if (!watch::any(watch::waits) || (watch::noted_streams.load() & bit_of(stream)) != 0) return;
  const Locked<SavingEstimator> estimator;
  estimator->note_launch(bit_of(stream), monotonic_ns());
  watch::noted_streams |= bit_of(stream);
}

}  // namespace guard

namespace guard::hooks {

CUresult wait(Call& call) {
  call.will_wait(Wait::asked_for);
  if (!watch::any(watch::waits)) spend(Measure::syncs, call.name());
  const WaitInProgress waiting(call.name());
  return call();
}

CUresult record_event(Call& call) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  const Locked<SavingEstimator> estimator;
  estimator->note_record(call.event(), bit_of(call.stream()));
  watch::noted_streams &= ~bit_of(call.stream());
  return result;
}

}  // namespace guard::hooks
