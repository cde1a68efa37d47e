// The one sequence that every guarded call goes through:
// screen -> stack -> site, intent, suppression -> judge -> report.
#pragma once

#include <span>

#include "policies/judge.hpp"
#include "shim/report/places.hpp"

namespace guard {

struct Caller;

// Checks what one call does, and returns the strictest verdict. Only `refused` stops the call.
// Pass `caller` if the hook has already captured the stack, so that it is not walked twice.
Verdict check(std::span<const Operation> operations, Caller* caller = nullptr);
Verdict check(Caller& caller, const Operation& operation);

// Use this if the finding's site is an earlier call, whose stack was saved.
Verdict check_at(const Stack& stack, const Operation& operation);

inline Verdict check(const Operation& operation) { return check({&operation, 1}); }

}  // namespace guard
