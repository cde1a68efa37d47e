// The file behind GUARD_LOG. Callers must serialise their calls. No call allocates, except on a
// background thread, so a signal handler may make them.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <string>

#include "policies/log_path.hpp"
#include "shim/host/fixed_text.hpp"

namespace guard {

// Returns the seconds since the epoch, as a JSON number.
FixedText<32> calendar_time();

// Returns the start of a log line, up to the members that depend on its event.
inline constexpr size_t envelope_size = 512;
FixedText<envelope_size> envelope(const char* event, const std::string& quoted_host);

// Whether the path is a regular file that holds something other than a log. It is never written.
bool holds_something_else(const char* path);

// Returns the message for such a file. `path` is what GUARD_LOG's value, `setting`, expands to.
std::optional<std::string> explain_bad_log(const std::string& setting, const std::string& path);

// Returns descriptor 1 or 2 if the path leads to the same file, and otherwise -1.
int standard_stream_at(const char* path);

void make_folders_for(const LogPath& path);
int open_to_append(const char* path);

// A regular file is opened for each line, so it may be rotated or removed, and the program may
// close every descriptor. A pipe has to stay open, or its reader would see it end. A standard
// stream is written through the program's own descriptor, so that the two share one position.
class LogFile {
 public:
  explicit LogFile(const LogPath& path);

  enum class Outcome : uint8_t { written, reader_is_busy, failed };

  // Appends one line, given in parts. The first failure prints a warning.
  using Line = std::array<std::string_view, 3>;
  Outcome append(const Line& line);

  // Appends the `start` line, and remembers where it is.
  Outcome append_start(const Line& line);

  // Returns whether a reader of the next line can still find the `start` line.
  bool has_start();

  // From now on a line waits a little for a busy reader.
  void begin_exit();

  // A longer line written to a pipe may be interleaved with another process's. Any thread may ask.
  [[nodiscard]] size_t longest_line() const;

  // A background thread runs at moments that the program does not choose, so its lines must never
  // take one of the program's descriptors.
  static void set_background_thread(bool is_one);

 private:
  // The position of a line in the file.
  struct Position {
    bool is_in_regular_file = false;
    ino_t inode = 0;
    off_t offset = 0;
  };

  [[nodiscard]] int open_for_line() const;
  int kept_descriptor();
  void keep_if_pipe(int descriptor);
  [[nodiscard]] bool wait_for_room(int descriptor) const;
  Outcome write_to(int descriptor, const Line& line);
  [[nodiscard]] bool file_holds_start() const;

  LogPath path_;
  std::string shown_path_;
  int standard_stream_ = -1;
  bool is_pinned_;
  bool is_another_file_;
  std::atomic<int> pipe_{-1};
  ino_t pipe_inode_ = 0;
  bool has_warned_ = false;
  bool is_torn_ = false;  // a full disk cut the last line short
  int64_t exit_deadline_ns_ = 0;

  Position last_;
  Position start_;
  int64_t start_ns_ = 0;               // 0 if there is none
  std::array<char, 48> start_text_{};  // enough of the `start` line to include its time
};

}  // namespace guard
