#include "shim/checks/check.hpp"

#include <algorithm>
#include <cstdlib>

#include "shim/checks/caller.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/text.hpp"
#include "shim/state/configuration.hpp"
#include "shim/state/scopes.hpp"
#include "shim/state/watch.hpp"

namespace guard {
namespace {

void report(const Operation& operation, const Ruling& ruling, Caller& caller) {
  const uint64_t id = finding_id(operation, caller.facts.site_hash);
  per_process<Reporter>().report(id, ruling.verdict, operation.bytes, [&] {
    if (!ruling.spared_because.empty()) warn(explain_sparing(ruling));
    const bool has_device = operation.device != no_device;
    return Finding{id,
                   operation,
                   ruling,
                   caller.trace.stack(),
                   deciding_setting(settings(), caller.scope, operation),
                   has_device ? driver::uuid_of(operation.device) : std::nullopt};
  });
}

// Apart from `check`, so that a call which passes the screen needs no room for a trace.
[[gnu::noinline]] Verdict check_at_site(std::span<const Operation> operations) {
  const Undisturbed undisturbed;
  Caller caller;
  const auto rule_on = [&](const Operation& operation) {
    return judge(settings(), caller.scope, operation, caller.facts.origin, caller.facts.suppressed);
  };

  Verdict strictest = Verdict::allow;
  for (const Operation& operation : operations) {
    strictest = std::max(strictest, rule_on(operation).verdict);
  }
  for (const Operation& operation : operations) {
    const Ruling ruling = rule_on(operation);
    // A call is refused whole, so its milder parts never happen.
    const bool happens = strictest != Verdict::refused || ruling.verdict == strictest;
    if (happens && ruling.verdict != Verdict::allow) report(operation, ruling, caller);
  }

  if (is_violation(strictest)) per_process<Reporter>().count_violation();
  if (strictest == Verdict::refused && settings().on_violation == OnViolation::abort) {
    per_process<Reporter>().close();
    std::abort();
  }
  return strictest;
}

}  // namespace

Verdict check(std::span<const Operation> operations) {
  const Scope scope = current_scope();
  const bool passes = std::all_of(operations.begin(), operations.end(), [&](const auto& operation) {
    if (operation.kind == Kind::transfer && watch::any(watch::lent_scopes)) return false;
    return screen(settings(), scope, operation) == Verdict::allow;
  });
  return passes ? Verdict::allow : check_at_site(operations);
}

}  // namespace guard
