// The C library's calls that redirect a standard stream or signal a process. The guard only takes
// note of them.

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "shim/children/next.hpp"
#include "shim/host/modules.hpp"
#include "shim/report/endings.hpp"
#include "shim/report/output.hpp"

using namespace guard;

namespace {

int noting(int descriptor) {
  note_redirection(descriptor);
  return descriptor;
}

FILE* noting(FILE* stream) {
  if (stream == stderr || stream == stdout) note_redirection(stream == stderr ? 2 : 1);
  return stream;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
GUARD_EXPORT int dup2(int from, int to) noexcept { return noting(GUARD_NEXT(dup2)(from, to)); }

GUARD_EXPORT int dup3(int from, int to, int flags) noexcept {
  return noting(GUARD_NEXT(dup3)(from, to, flags));
}

// The build's large-file option makes <cstdio> rename `freopen`, so both symbols are named here.
GUARD_EXPORT FILE* guard_freopen(const char*, const char*, FILE*) __asm__("freopen");
GUARD_EXPORT FILE* guard_freopen(const char* path, const char* mode, FILE* stream) {
  return noting(GUARD_NEXT(freopen)(path, mode, stream));
}
GUARD_EXPORT FILE* guard_freopen64(const char*, const char*, FILE*) __asm__("freopen64");
GUARD_EXPORT FILE* guard_freopen64(const char* path, const char* mode, FILE* stream) {
  return noting(GUARD_NEXT(freopen)(path, mode, stream));
}

GUARD_EXPORT int kill(pid_t process, int signal) noexcept {
  note_signal(process < -1 ? -process : process, signal);
  return GUARD_NEXT(kill)(process, signal);
}

GUARD_EXPORT int killpg(pid_t group, int signal) noexcept {
  note_signal(group, signal);
  return GUARD_NEXT(killpg)(group, signal);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
