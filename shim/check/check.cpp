#include "shim/check/check.hpp"

#include <algorithm>
#include <cstdlib>

#include "shim/check/caller.hpp"
#include "shim/check/scopes.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/neighbours.hpp"
#include "shim/report/outcome.hpp"
#include "shim/report/project.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/strict.hpp"

namespace guard {
namespace {

Holdings holdings_for(const Finding& finding, const StackFacts& facts) {
  constexpr size_t most_named = 8;
  const bool is_at_limit = finding.operation.kind == Kind::memory;
  Holdings holdings = holdings_source(finding.operation.device, When::now);
  holdings.largest.resize(std::min(holdings.largest.size(), most_named));
  // PyTorch releases every idle segment before it gives up, so what is left lies between tensors.
  holdings.is_fragmented =
      (!is_at_limit || finding.ruling.verdict == Verdict::refused) && facts.is_for_cache;
  if (finding.device_uuid) holdings.others = find_neighbours(*finding.device_uuid, is_at_limit);
  return holdings;
}

// The background thread makes findings only about named cards, so it never calls the driver.
std::optional<std::string> uuid_of(int device) {
  if (device == no_device || watch::any(watch::init_pending)) return std::nullopt;
  if (!is_tracked(device) || !cards[device].is_named) return driver::uuid_of(device);
  const std::string uuid = cards[device].uuid.data();
  return uuid.empty() ? std::nullopt : std::optional(uuid);
}

Finding describe(uint64_t id, const Operation& operation, const Ruling& ruling, const Stack& stack,
                 const StackFacts& facts, const Scope& scope) {
  if (ruling.is_spared) cannot_enforce(explain_sparing(ruling));
  Finding finding{id,
                  operation,
                  ruling,
                  stack,
                  deciding_setting(settings(), scope, operation),
                  uuid_of(operation.device),
                  find_user_site(stack)};
  if (is_about_memory(operation.kind) && is_tracked(operation.device)) {
    finding.holdings = holdings_for(finding, facts);
  }
  return finding;
}

// `stack` is a function, because naming frames is slow and a repeated finding does not need them.
template <typename GetStack>
Verdict rule(std::span<const Operation> operations, const StackFacts& facts, const Scope& scope,
             GetStack stack) {
  auto& reporter = per_process<Reporter>();
  const auto rule_on = [&](const Operation& operation) {
    return judge(settings(), scope, operation, facts.origin, facts.suppressed);
  };
  Verdict strictest = Verdict::allow;
  for (const Operation& operation : operations.subspan(1)) {
    strictest = std::max(strictest, rule_on(operation).verdict);
  }
  for (Operation operation : operations) {
    const Ruling ruling = rule_on(operation);
    operation.is_informational |= ruling.is_informational;
    strictest = std::max(strictest, ruling.verdict);
    // If one of a call's operations is refused, the others never happen and are not reported.
    const bool happens = strictest != Verdict::refused || ruling.verdict == strictest;
    if (!happens || ruling.verdict == Verdict::allow) continue;
    const uint64_t id = finding_id(operation, facts.site_hash);
    reporter.report(id, ruling.verdict, operation,
                    [&] { return describe(id, operation, ruling, stack(), facts, scope); });
  }

  if (is_violation(strictest)) note_violation(strictest);
  const bool stops = strictest == Verdict::refused || strictest == Verdict::failed;
  if (stops && settings().enforcing() && settings().on_violation == OnViolation::abort) {
    reporter.close();
    std::abort();
  }
  return strictest;
}

Verdict rule(std::span<const Operation> operations, Caller& caller) {
  return rule(operations, caller.facts, caller.scope,
              [&]() -> const Stack& { return caller.trace.stack(); });
}

// Not inlined, so that a call which `screen` allows needs no stack space for a trace.
[[gnu::noinline]] Verdict check_at_site(std::span<const Operation> operations) {
  const Undisturbed undisturbed;
  Caller caller;
  return rule(operations, caller);
}

}  // namespace

Verdict check_at(const Stack& stack, const Operation& operation) {
  const Undisturbed undisturbed;
  return rule({&operation, 1}, facts_about(stack), {}, [&]() -> const Stack& { return stack; });
}

Verdict check(Caller& caller, const Operation& operation) { return rule({&operation, 1}, caller); }

Verdict check(std::span<const Operation> operations, Caller* caller) {
  const Scope scope = current_scope();
  const bool passes = std::all_of(operations.begin(), operations.end(), [&](const auto& operation) {
    if (operation.kind == Kind::transfer && watch::any(watch::inherited_scopes)) return false;
    return screen(settings(), scope, operation) == Verdict::allow;
  });
  if (passes) return Verdict::allow;
  if (caller == nullptr) return check_at_site(operations);
  const Undisturbed undisturbed;
  return rule(operations, *caller);
}

}  // namespace guard
