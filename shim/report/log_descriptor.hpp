// A log that is named by a descriptor, such as /dev/fd/3. In a child that number may stand for
// another file, so the first process of the run records which file was meant, in the variable
// CUDAGUARD_RUN_LOG. Its value is PID:DEVICE:INODE:PATH. The command does the same for /dev/stdout
// and /dev/stderr, which a job may capture for its children.
#pragma once

#include <string>

namespace guard {

inline constexpr char pin_variable[] = "CUDAGUARD_RUN_LOG";

// Returns the value that pins this process's file, or "" if the path names no descriptor.
std::string describe_pin(const std::string& path);

// This is called when the library loads. The functions below do not allocate.
void pin_log_descriptor();

bool is_pinned_log(const char* path);

// Returns one of this process's own descriptors for the pinned file, or -1.
int own_descriptor_for_pinned_log();

// Opens the pinned file through the first process's descriptor. Sets errno on failure.
int open_pinned_log(int flags);

}  // namespace guard
