// The functions that stand in for the hooked ones, made from the entry-point table.
#pragma once

#include "shim/check/call.hpp"

namespace guard {

// Null for a function that is not hooked.
void* wrapper_for(Function function, Route route);

// Makes `target` the place where the function's foreign wrapper leads, unless it has another.
bool lead_to(Function function, void* target);
void drop_unloaded_targets();

}  // namespace guard
