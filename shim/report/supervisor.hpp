// What `cudaguard run` and pytest learn of the processes below them.
//
// A process may end with no exit handler, as Go's do, so each fact is reported when it becomes
// true. The report is an empty folder, called a mark, in the folder that CUDAGUARD_RUN_MARKS names.
// Making it takes no descriptor, heap or lock.
#pragma once

#include <cstdint>
#include <string>

namespace guard {

enum class Mark : uint8_t {
  violation,
  failure,
  kept_status,  // A worker has failed, and will still exit with its own status.
  cuda_call,
  context,
  log_failed,
  carries_all,  // The supervisor makes this one itself.
  count
};

// This is called when the library loads. It returns the supervisor's folder, or an empty string.
std::string find_supervisor();

// Adds a supervisor inside this process, as pytest is, and tells it of earlier calls and contexts.
void add_supervisor(const char* folder);

bool has_supervisor();

// Under `cudaguard audit` only the command's own status changes, so a script runs to its end.
bool supervisor_carries_all();

// Returns false if there is a supervisor and it cannot be told.
bool tell_supervisor(Mark mark);

}  // namespace guard
