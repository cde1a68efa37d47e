// Which process this is, and whose, as its log tells it.
#pragma once

#include "policies/log_path.hpp"
#include "shim/report/json.hpp"

namespace guard {

// When the library loads, as a program may later write a title over its arguments.
void note_script(int count, char** arguments);

std::string host_name();

// GUARD_LOG, filled in and absolute.
LogPath find_log_path();

// The members of the `start` line that never change.
Members describe_process();

}  // namespace guard
