// Loading. It is all that happens in a process that never calls CUDA.
#pragma once

namespace guard {

// Reads the settings and sets the hints, once. A hook may run before the constructor, so every
// route into the library calls it.
void start();

// Starts, and returns whether GUARD_MODE is not `off`.
bool is_active();

// Loads the fast unwinder if a finding is possible. This wipes dlerror().
void prepare_for_stacks();

}  // namespace guard
