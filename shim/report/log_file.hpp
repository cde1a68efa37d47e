// The file behind GUARD_LOG.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <string>

namespace guard {

// Fills in `%p`, `%h`, `%r`, `%u` and `%%`.
std::string expand_log_path(std::string_view pattern);
std::string host_name();

// A regular file is opened for each line, so it may be rotated or removed, and the program may
// close every descriptor. A pipe has to stay open, or its reader would see it end.
class LogFile {
 public:
  explicit LogFile(const std::string& path);

  // A signal handler may call it. The first failure costs a warning.
  bool append(std::string_view line);

  // A longer line written to a pipe may be interleaved with another process's.
  [[nodiscard]] size_t longest_line() const;

  // A background thread runs at moments that the program does not choose, so its lines must never
  // take one of the program's descriptors.
  static void set_background_thread(bool is_one);

 private:
  int open_for_line() const;
  int kept_pipe();
  void keep_if_pipe(int descriptor);

  std::string path_;
  std::string shown_path_;
  std::atomic<int> pipe_{-1};
  std::atomic<ino_t> pipe_inode_{0};
  std::atomic<bool> warned_{false};
};

}  // namespace guard
