// Work on a GPU: where it is done, for the blocks that have promised to do none.
#pragma once

#include <string>

#include "policies/operation.hpp"

namespace guard {

// After a call that succeeded.
void note_work(Work work);

// Recordings nest and overlap. They share one table, which only grows.
void begin_recording();
void end_recording();

// A JSON object: `sites`, and how many calls were `unplaced` because the table was full.
std::string recorded_work();

}  // namespace guard
