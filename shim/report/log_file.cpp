#include "shim/report/log_file.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <vector>

#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/report/escaping.hpp"
#include "shim/report/output.hpp"

namespace guard {
namespace {

GUARD_THREAD_LOCAL bool is_background_thread = false;

std::string user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> room(16384);
  getpwuid_r(geteuid(), &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(geteuid());
}

void make_folders_for(std::string_view path) {
  std::array<char, PATH_MAX> folder{};
  for (size_t at = 0; at < std::min(path.size(), folder.size() - 1); ++at) {
    if (path[at] == '/' && at > 0) mkdir(folder.data(), 0777);
    folder[at] = path[at];
  }
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string expand_log_path(std::string_view pattern) {
  std::string path;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%' || at + 1 == pattern.size()) {
      path += pattern[at];
      continue;
    }
    switch (pattern[++at]) {
      case 'p': path += std::to_string(getpid()); break;
      case 'h': path += host_name(); break;
      case 'r': path += std::to_string(launcher_rank().value_or(0)); break;
      case 'u': path += user_name(); break;
      default: path += pattern[at];
    }
  }
  return path;
}

LogFile::LogFile(const std::string& path) : path_(path), shown_path_(printable(path)) {}

int LogFile::open_for_line() const {
  constexpr int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  const int descriptor = open(path_.c_str(), flags, 0666);
  if (descriptor >= 0 || errno != ENOENT) return descriptor;
  make_folders_for(path_);
  return open(path_.c_str(), flags, 0666);
}

int LogFile::kept_pipe() {
  struct stat status {};
  const int descriptor = pipe_;
  if (descriptor < 0) return -1;
  if (fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode) && status.st_ino == pipe_inode_) {
    return descriptor;
  }
  pipe_ = -1;  // the program closed it, and the number is no longer ours
  return -1;
}

void LogFile::keep_if_pipe(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  constexpr int out_of_the_way = 200;
  pipe_inode_ = status.st_ino;
  pipe_ = fcntl(descriptor, F_DUPFD_CLOEXEC, out_of_the_way);
}

void LogFile::set_background_thread(bool is_one) { is_background_thread = is_one; }

bool LogFile::append(std::string_view line) {
  bool written = false;
  int error = 0;
  const auto write_to = [&](int descriptor) {
    written = descriptor >= 0 && write_once(descriptor, line);
    error = errno;
  };
  if (const int kept = kept_pipe(); kept >= 0) {
    write_to(kept);
  } else if (is_background_thread) {
    run_with_own_descriptors([&] { write_to(*Descriptor(open_for_line())); });
  } else {
    const Descriptor file(open_for_line());
    write_to(*file);
    keep_if_pipe(*file);
  }
  if (!written && !warned_.exchange(true)) {
    std::array<char, 768> text{};
    std::snprintf(text.data(), text.size(),
                  "guard[%d]: warning: cannot write GUARD_LOG to %.512s: %.100s\n", getpid(),
                  shown_path_.c_str(), std::strerror(error));
    write_standard_error(text.data());
  }
  return written;
}

size_t LogFile::longest_line() const { return pipe_ >= 0 ? PIPE_BUF : 64 * 1024; }

}  // namespace guard
