// GUARD_PROJECT: installed code that counts as the user's own.
#pragma once

#include "policies/frames.hpp"

namespace guard {

// The user's line in a stack, or null.
const Frame* find_user_site(const Stack& stack);

// At exit, which may be from a signal handler.
void warn_of_unmatched_project();

}  // namespace guard
