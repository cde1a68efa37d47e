// The ways out of a process: the closing table, the log's end and GUARD_EXIT_CODE.
#pragma once

namespace guard {

void watch_for_exit();

}  // namespace guard
