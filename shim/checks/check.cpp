#include "shim/checks/check.hpp"

#include <algorithm>
#include <cstdlib>

#include "shim/checks/known_stacks.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/text.hpp"
#include "shim/state/configuration.hpp"
#include "shim/state/scopes.hpp"

namespace guard {
namespace {

void report(const Operation& operation, const Ruling& ruling, const Scope& scope,
            const StackFacts& facts, Trace& trace) {
  const uint64_t id = finding_id(operation, facts.site_hash);
  per_process<Reporter>().report(id, ruling.verdict, operation.bytes, [&] {
    if (ruling.spared) warn(why_spared(*ruling.origin.framework));
    const bool has_device = operation.device != no_device;
    return Finding{id,
                   operation,
                   ruling,
                   trace.stack(),
                   deciding_setting(settings(), scope, operation),
                   has_device ? driver::uuid_of(operation.device) : std::nullopt};
  });
}

// Apart from `check`, so that a call which passes the screen needs no room for a trace.
[[gnu::noinline]] Verdict check_at_site(std::span<const Operation> operations, const Scope& scope) {
  const Undisturbed undisturbed;
  Trace trace;
  const StackFacts facts = facts_about(trace);
  const auto rule_on = [&](const Operation& operation) {
    return judge(settings(), scope, operation, facts.origin, facts.suppressed);
  };

  Verdict strictest = Verdict::allow;
  for (const Operation& operation : operations) {
    strictest = std::max(strictest, rule_on(operation).verdict);
  }
  for (const Operation& operation : operations) {
    const Ruling ruling = rule_on(operation);
    // A call is refused whole, so its milder parts never happen.
    const bool happens = strictest != Verdict::refused || ruling.verdict == strictest;
    if (happens && ruling.verdict != Verdict::allow) report(operation, ruling, scope, facts, trace);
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
    return screen(settings(), scope, operation) == Verdict::allow;
  });
  return passes ? Verdict::allow : check_at_site(operations, scope);
}

}  // namespace guard
