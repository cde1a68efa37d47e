// Lines in the program, named ahead of need: where memory was allocated, or a wait began.
#pragma once

#include "policies/frames.hpp"
#include "shim/report/holdings.hpp"

namespace guard {

// Null once the process has too many.
const NamedLine* find_or_add_place(const Stack& stack);

}  // namespace guard
