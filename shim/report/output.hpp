// Writing that can neither kill the program nor land in one of its files. A signal handler may
// call these.
#pragma once

#include <sys/uio.h>

#include <span>
#include <string_view>

namespace guard {

// Makes a single write that raises no SIGPIPE or SIGXFSZ. Sets errno on failure.
bool write_once(int descriptor, std::string_view text);

// The same for a text in several parts. Returns how many bytes were written, or -1.
ssize_t write_parts(int descriptor, std::span<const iovec> parts);
inline iovec part_for(std::string_view text) {
  return {const_cast<char*>(text.data()), text.size()};
}

// This is called at load, and after `dup2` or `freopen` has succeeded.
void note_redirection(int descriptor);

// Whether descriptor 1 or 2 is still a standard stream, and not a file that has taken its number.
bool is_standard_stream(int descriptor);
void write_standard_error(std::string_view text);

// These print "guard[4121]: " and a message of our own, with no escaping and no deduplication.
void print_line(const char* message);
void print_warning(const char* message);

}  // namespace guard
