// Stand-ins for functions that have no hook, whatever their signatures.
#pragma once

#include <string_view>

#include "shim/interpose/arch/machine.hpp"

namespace guard {

// Whether it matters if a call goes unseen.
bool has_a_policy();

// Whether every function needs one: any may be the first call, or the first to need a context.
bool needs_trampolines();

// An unguarded function warns, when it is called, that the policies do not see it.
enum class Guarded : bool { no, yes };

// Null if none is left.
void* trampoline_for(std::string_view name, void* target, Guarded guarded);

Onward prepare_trampoline(size_t index, Registers& registers);

void warn_of_unguarded(std::string_view name);

}  // namespace guard
