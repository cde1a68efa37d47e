#include "shim/report/output.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "shim/host/fixed_text.hpp"
#include "shim/host/processes.hpp"

namespace guard {
namespace {

// The file that a standard stream was given at the start, or by the program's last redirection.
struct Destination {
  std::atomic<dev_t> device{0};
  std::atomic<ino_t> inode{0};

  [[nodiscard]] bool is(const struct stat& status) const {
    return device == status.st_dev && inode == status.st_ino;
  }
};
std::array<Destination, 3> destinations;

void print(const char* label, const char* message) {
  write_standard_error(FixedText<1024>("guard[%d]: %s%.960s\n", getpid(), label, message).view());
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

void note_redirection(int descriptor) {
  if ((descriptor != STDOUT_FILENO && descriptor != STDERR_FILENO) || !owns_its_memory()) return;
  const int error = errno;
  struct stat status {};
  fstat(descriptor, &status);
  destinations[descriptor].device = status.st_dev;
  destinations[descriptor].inode = status.st_ino;
  errno = error;
}

bool is_standard_stream(int descriptor) {
  // A program that closes a stream gets its number back for the next file that it opens. That file
  // is the program's data, unless it is the process's terminal, as after login_tty.
  struct stat status {};
  return fstat(descriptor, &status) == 0 &&
         (destinations[STDERR_FILENO].is(status) || destinations[STDOUT_FILENO].is(status) ||
          (S_ISCHR(status.st_mode) && tcgetsid(descriptor) == getsid(0)));
}

void write_standard_error(std::string_view text) {
  if (is_standard_stream(STDERR_FILENO)) write_once(STDERR_FILENO, text);
}

void print_line(const char* message) { print("", message); }
void print_warning(const char* message) { print("warning: ", message); }

}  // namespace guard
