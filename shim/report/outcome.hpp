// Turns violations into the process's exit status. Nothing here allocates or takes a lock.
#pragma once

#include "policies/judge.hpp"

namespace guard {

void reset_outcome_in_child();

// Records a violation and tells the supervisor. In a child of vfork, it counts against the parent.
void note_violation(Verdict verdict);

// Returns the status to exit with, given the program's own.
int final_status(int status);

}  // namespace guard
