// Work on a GPU: where it is done, for the blocks that have promised to do little or none.
#pragma once

#include <string>

#include "policies/operation.hpp"

namespace guard {

// After a call that succeeded.
void note_work(Work work);

// While a budget is open.
void note_spending(Measure measure, uint64_t amount);

// Recordings nest and overlap. They share one table, which only grows.
void begin_recording();
void end_recording();

// A JSON object: `sites`, `spending`, and how many calls were `unplaced` because the table was
// full.
std::string recorded_work();

}  // namespace guard
