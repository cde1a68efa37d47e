// What `cudaguard run` and pytest learn of the processes below them. A process may end with no exit
// handler, as Go's do, so each fact is an empty file that is made when it becomes true.
//
// - CUDAGUARD_RUN_MARKS is a supervisor's folder, for the files `violation`, `failure` and
//   `cuda_call`.
// - CUDAGUARD_RUN_NOTICE is PID:FILE, from a command that has replaced itself with its job. That
//   process says at exit if neither it nor a maker of FILE has called CUDA.
//
// Only `find_supervisor` and `add_supervisor` allocate.
#pragma once

namespace guard {

// When the library loads.
void find_supervisor();

// False if there is a supervisor and it cannot be told.
bool tell_supervisor(const char* mark);

// For a supervisor inside this process, as pytest is. It learns of CUDA calls, earlier ones
// included.
void add_supervisor(const char* folder);

void note_cuda_call();
void keep_cuda_call_across_exec();

// At exit.
void say_if_no_cuda_call(int status);

}  // namespace guard
