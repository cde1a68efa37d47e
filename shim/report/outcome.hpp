// What violations make of the process's exit status. None of these allocates or takes a lock.
#pragma once

#include "policies/judge.hpp"

namespace guard {

// Starts with no violation, when the library loads and in a forked child.
void begin_outcome();

// Also tells a supervising `cudaguard run`. In a child of vfork, it counts against the parent.
void note_violation(Verdict verdict);

// The status to end with, given the program's own.
int final_status(int status);

}  // namespace guard
