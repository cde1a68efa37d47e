#include "shim/report/output.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>

namespace guard {
namespace {

std::atomic<bool> started_without_standard_error{false};

void print(const char* label, const char* message) {
  std::array<char, 1024> line{};
  std::snprintf(line.data(), line.size(), "guard[%d]: %s%.960s\n", getpid(), label, message);
  write_standard_error(line.data());
}

}  // namespace

ssize_t write_parts(int descriptor, std::span<const iovec> parts) {
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  sigset_t blocked_before;
  pthread_sigmask(SIG_BLOCK, &fatal, &blocked_before);
  sigset_t pending_before;
  sigpending(&pending_before);

  const ssize_t written =
      TEMP_FAILURE_RETRY(writev(descriptor, parts.data(), static_cast<int>(parts.size())));
  const int error = written < 0 ? errno : ENOSPC;

  // Swallow the signal that this write raised, but not one that was waiting for the program.
  const int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
  if (raised != 0 && sigismember(&pending_before, raised) == 0) {
    sigemptyset(&fatal);
    sigaddset(&fatal, raised);
    const timespec no_wait{};
    sigtimedwait(&fatal, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &blocked_before, nullptr);
  errno = error;
  return written;
}

bool write_once(int descriptor, std::string_view text) {
  const iovec part = part_for(text);
  return write_parts(descriptor, {&part, 1}) == std::ssize(text);
}

void note_standard_error() {
  if (fcntl(STDERR_FILENO, F_GETFD) < 0) started_without_standard_error = true;
}

bool is_standard_stream(int descriptor) {
  // A redirection by dup2 leaves close-on-exec off. With it on, the program closed the stream and
  // opened a file of its own.
  return fcntl(descriptor, F_GETFD) == 0 &&
         (descriptor != STDERR_FILENO || !started_without_standard_error);
}

void write_standard_error(std::string_view text) {
  if (is_standard_stream(STDERR_FILENO)) write_once(STDERR_FILENO, text);
}

void print_line(const char* message) { print("", message); }
void print_warning(const char* message) { print("warning: ", message); }

}  // namespace guard
