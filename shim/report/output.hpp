// Writing that can neither kill the program nor land in one of its files. A signal handler may
// call these.
#pragma once

#include <string_view>

namespace guard {

// One write, with no SIGPIPE or SIGXFSZ. Sets errno on failure.
bool write_once(int descriptor, std::string_view text);

// Remembers a standard error that was closed from the start.
void note_standard_error();
void write_standard_error(std::string_view text);

// "guard[4121]: " and a message of our own, which is neither escaped nor remembered.
void print_line(const char* message);
void print_warning(const char* message);

}  // namespace guard
