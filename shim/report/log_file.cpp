#include "shim/report/log_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <tuple>
#include <utility>

#include "policies/words.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/files.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/escaping.hpp"
#include "shim/report/log_descriptor.hpp"
#include "shim/report/output.hpp"
#include "shim/report/supervisor.hpp"

namespace guard {
namespace {

constexpr char line_prefix[] = R"({"v":1,"event":)";

GUARD_THREAD_LOCAL bool is_background_thread = false;

template <typename Work>
void without_taking_a_descriptor(Work work) {
  is_background_thread ? run_with_own_descriptors(work) : work();
}

// Gives a new folder its parent's group and mode if the parent is shared, so others can log there.
void share_like_parent(const char* folder) {
  const Descriptor made(open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat parent {};
  if (fstatat(*made, "..", &parent, 0) != 0 || (parent.st_mode & (S_IWGRP | S_IWOTH)) == 0) return;
  std::ignore = fchown(*made, -1, parent.st_gid);  // only a member of the group may
  fchmod(*made, parent.st_mode & ALLPERMS);
}

}  // namespace

FixedText<32> calendar_time() {
  const int64_t now_ns = clock_ns(CLOCK_REALTIME);
  return FixedText<32>("%ld.%06ld", now_ns / second_ns, now_ns % second_ns / 1000);
}

FixedText<envelope_size> envelope(const char* event, const std::string& quoted_host) {
  return FixedText<envelope_size>(R"(%s"%s","time":%s,"host":%s,"pid":%d,)", line_prefix, event,
                                  calendar_time().c_str(), quoted_host.c_str(), getpid());
}

void make_folders_for(const LogPath& path) {
  std::array<char, PATH_MAX> folder{};
  for (size_t at = 0; at < std::min(path.text.size(), folder.size() - 1); ++at) {
    const bool is_made = path.text[at] == '/' && at > 0 && mkdir(folder.data(), 0777) == 0;
    if (is_made && at < path.shared_size) share_like_parent(folder.data());
    folder[at] = path.text[at];
  }
}

int standard_stream_at(const char* path) {
  if (is_pinned_log(path)) return -1;
  struct stat named {};
  if (stat(path, &named) != 0) return -1;
  for (const int stream : {STDERR_FILENO, STDOUT_FILENO}) {
    struct stat own {};
    const bool is_same =
        fstat(stream, &own) == 0 && own.st_dev == named.st_dev && own.st_ino == named.st_ino;
    // A stream that was sent to /dev/null may be sent elsewhere later.
    if (is_same && (!S_ISCHR(own.st_mode) || isatty(stream) != 0)) return stream;
  }
  return -1;
}

bool holds_something_else(const char* path) {
  struct stat status {};
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return false;
  // These lead to some process's stream, which has that process's other output too.
  if (matches_any_glob({"/dev/std*", "/dev/fd/*", "/proc/*/fd/*"}, path)) return false;
  if (standard_stream_at(path) >= 0) return false;

  // A full disk may have cut the first line short.
  std::string_view rest = line_prefix;
  const size_t whole = rest.size();
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 256> start{};
  const ssize_t size = read(*file, start.data(), start.size());
  std::string_view text(start.data(), std::max<ssize_t>(size, 0));
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (const char letter : text) {
    if (rest.empty()) return false;
    if (letter == '\n' && rest.size() < whole) return rest.size() == whole - 1;  // a lone brace
    if (letter == rest[0]) {
      rest.remove_prefix(1);
    } else if (letter != ' ' && letter != '\r' && letter != '\n') {
      return true;
    }
  }
  return rest.size() == whole && status.st_size > std::ssize(start) && size > 0;
}

std::optional<std::string> explain_bad_log(const std::string& setting, const std::string& path) {
  if (!holds_something_else(path.c_str())) return std::nullopt;
  return "GUARD_LOG=" + setting + " cannot be used: " + (path == setting ? "that file" : path) +
         " holds something other than a log; name a new file, or remove that one";
}

int open_to_append(const char* path) {
  constexpr int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  return is_pinned_log(path) ? open_pinned_log(flags) : open(path, flags, 0666);
}

LogFile::LogFile(const LogPath& path)
    : path_(path),
      shown_path_(printable(path.text)),
      standard_stream_(standard_stream_at(path.text.c_str())),
      is_pinned_(is_pinned_log(path.text.c_str())),
      is_another_file_(holds_something_else(path.text.c_str())) {}

int LogFile::open_for_line() const {
  const int descriptor = open_to_append(path_.text.c_str());
  // The command removes its own folder, which a process that outlives it must not make again.
  if (descriptor >= 0 || errno != ENOENT || is_pinned_ || settings().log_is_commands()) {
    return descriptor;
  }
  make_folders_for(path_);
  return open_to_append(path_.text.c_str());
}

int LogFile::kept_descriptor() {
  if (standard_stream_ >= 0) return standard_stream_;
  if (const int own = is_pinned_ ? own_descriptor_for_pinned_log() : -1; own >= 0) return own;
  struct stat status {};
  const bool is_ours = pipe_ >= 0 && fstat(pipe_, &status) == 0 && S_ISFIFO(status.st_mode) &&
                       status.st_ino == pipe_inode_;
  if (!is_ours) pipe_ = -1;  // the program closed it
  return pipe_;
}

void LogFile::keep_if_pipe(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  constexpr int out_of_the_way = 200;
  pipe_inode_ = status.st_ino;
  pipe_ = fcntl(descriptor, F_DUPFD_CLOEXEC, out_of_the_way);
}

void LogFile::set_background_thread(bool is_one) { is_background_thread = is_one; }

void LogFile::begin_exit() { exit_deadline_ns_ = monotonic_ns() + 10 * second_ns; }

// The program's own descriptor cannot be made non-blocking, so poll it before writing.
bool LogFile::wait_for_room(int descriptor) const {
  const int64_t patience_ns =
      std::clamp<int64_t>(exit_deadline_ns_ - monotonic_ns(), 0, 2 * second_ns);
  pollfd wanted{descriptor, POLLOUT, 0};
  return poll(&wanted, 1, static_cast<int>(patience_ns / 1'000'000)) != 0;
}

LogFile::Outcome LogFile::write_to(int descriptor, const Line& line) {
  if (descriptor < 0) return Outcome::failed;
  if (!wait_for_room(descriptor)) return Outcome::reader_is_busy;
  const std::array parts = {part_for(is_torn_ ? "\n" : ""), part_for(line[0]), part_for(line[1]),
                            part_for(line[2])};
  const auto size = std::ssize(line[0]) + std::ssize(line[1]) + std::ssize(line[2]);
  const ssize_t written = write_parts(descriptor, parts);
  if (written <= 0) return errno == EAGAIN ? Outcome::reader_is_busy : Outcome::failed;
  is_torn_ = written < size + (is_torn_ ? 1 : 0);
  if (is_torn_) return Outcome::failed;

  struct stat status {};
  const bool is_regular = descriptor != standard_stream_ && !is_pinned_ &&
                          fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  last_ = {is_regular, status.st_ino, is_regular ? lseek(descriptor, 0, SEEK_CUR) - size : 0};
  return Outcome::written;
}

LogFile::Outcome LogFile::append(const Line& line) {
  if (is_another_file_ || (standard_stream_ >= 0 && !is_standard_stream(standard_stream_))) {
    return Outcome::failed;
  }
  Outcome outcome = Outcome::failed;
  int error = 0;
  if (const int kept = kept_descriptor(); kept >= 0) {
    outcome = write_to(kept, line);
    error = errno;
  } else {
    without_taking_a_descriptor([&] {
      const Descriptor file(open_for_line());
      outcome = write_to(*file, line);
      error = errno;
      if (!is_background_thread) keep_if_pipe(*file);
    });
  }
  // At exit, a busy reader means failure, unless the warning would go to that same reader.
  if (outcome == Outcome::reader_is_busy && exit_deadline_ns_ != 0 &&
      kept_descriptor() != STDERR_FILENO) {
    outcome = Outcome::failed;
    error = EAGAIN;
  }
  if (outcome != Outcome::failed) return outcome;
  if (!start_.is_in_regular_file) start_ns_ = 0;  // the next reader will be another
  // A shortage of descriptors passes, and what is missing is written then.
  if (error != EMFILE || exit_deadline_ns_ != 0) tell_supervisor(Mark::log_failed);
  if (!std::exchange(has_warned_, true)) {
    const FixedText<768> text("cannot write GUARD_LOG to %.512s: %.100s", shown_path_.c_str(),
                              std::strerror(error));
    print_warning(text.c_str());
  }
  return outcome;
}

LogFile::Outcome LogFile::append_start(const Line& line) {
  const Outcome outcome = append(line);
  start_ns_ = outcome == Outcome::written ? monotonic_ns() : 0;
  start_ = last_;
  line[0].copy(start_text_.data(), start_text_.size());
  return outcome;
}

// The size alone cannot show a truncation, since other processes may have refilled the file.
bool LogFile::file_holds_start() const {
  struct stat status {};
  if (stat(path_.text.c_str(), &status) != 0) return false;
  if (status.st_ino != start_.inode || status.st_size <= start_.offset) return false;
  const Descriptor file(open(path_.text.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  decltype(start_text_) text{};
  return !file ||
         (pread(*file, text.data(), text.size(), start_.offset) > 0 && text == start_text_);
}

bool LogFile::has_start() {
  if (start_ns_ == 0) return false;
  // The reader of a stream may rotate its files unseen, so the start is repeated every hour.
  if (!start_.is_in_regular_file) return monotonic_ns() - start_ns_ < 3600 * second_ns;
  bool holds = false;
  without_taking_a_descriptor([&] { holds = file_holds_start(); });
  return holds;
}

size_t LogFile::longest_line() const {
  return pipe_ >= 0 || standard_stream_ >= 0 || is_pinned_ ? PIPE_BUF : 64 * 1024;
}

}  // namespace guard
