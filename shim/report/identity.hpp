// Describes this process for its log: the host, user, script, labels and log path.
#pragma once

#include "policies/command_line.hpp"
#include "policies/log_path.hpp"
#include "shim/report/json.hpp"

namespace guard {

// Call this when the library loads, as a program may later overwrite its arguments with a title.
void note_script(CommandLine words);

std::string host_name();

// This asks the driver that is loaded, so that no variable can make a log claim the wrong thing.
bool is_simulated();

// Returns a value of GUARD_LOG as an absolute path, with its `%` codes expanded. If `user` is
// given, it supplies the name for `%u`.
LogPath find_log_path(const std::string& pattern, std::string (*user)() = nullptr);

// The members of the `start` line that never change.
Members describe_process();

}  // namespace guard
