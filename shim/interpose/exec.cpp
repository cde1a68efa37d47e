// Hooks the exec and spawn families, system and popen. Inside glibc these call each other directly,
// so each of them needs its own hook.

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "shim/children/following.hpp"
#include "shim/children/next.hpp"
#include "shim/host/fixed_text.hpp"
#include "shim/host/modules.hpp"
#include "shim/interpose/arch/spawn_versions.hpp"
#include "shim/lifecycle/lifecycle.hpp"

namespace guard {
namespace {

using Strings = char* const*;

enum class Search : bool { no, on_path };

// Another preload may treat these functions differently from each other, so a call that needs no
// change goes to the function that the program chose.
int exec(const char* path, Search search, Strings arguments, std::optional<Strings> given = {}) {
  start();
  const bool searches = search == Search::on_path;
  return start_child({path, searches, true}, given.value_or(environ), [&](Strings chosen) {
    if (!given && chosen == environ) {
      return (searches ? GUARD_NEXT(execvp) : GUARD_NEXT(execv))(path, arguments);
    }
    return (searches ? GUARD_NEXT(execvpe) : GUARD_NEXT(execve))(path, arguments, chosen);
  });
}

// Gathers the arguments of execl and its kin. `rest` then stands after their closing null.
template <typename Callable>
int with_arguments(const char* first, va_list& rest, Callable use) {
  va_list ahead;
  va_copy(ahead, rest);
  size_t count = 1;
  for (const char* each = first; each != nullptr; each = va_arg(ahead, char*)) ++count;
  va_end(ahead);
  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t index = 1; index < count; ++index) arguments[index] = va_arg(rest, char*);
  return use(arguments);
}

template <typename Callable>
int exec_at(int folder, const char* path, Strings given, const Callable& launch) {
  start();
  if (path == nullptr || path[0] == '/' || folder == AT_FDCWD) {
    return start_child({path, false, true}, given, launch);
  }
  const FixedText<PATH_MAX> whole("/proc/self/fd/%d%s%s", folder, *path ? "/" : "", path);
  return start_child({whole.c_str(), false, true}, given, launch);
}

#ifdef GUARD_OLD_SPAWN_VERSION
// Programs that were linked before glibc 2.15 get a version that gives a file with no #! to sh.
decltype(&posix_spawn) old_version(const char* name) {
  return reinterpret_cast<decltype(&posix_spawn)>(dlvsym(RTLD_NEXT, name, GUARD_OLD_SPAWN_VERSION));
}
#endif

}  // namespace
}  // namespace guard

using namespace guard;

// NOLINTBEGIN(cert-dcl50-cpp,readability-inconsistent-declaration-parameter-name)
GUARD_EXPORT int execve(const char* path, Strings arguments, Strings environment) noexcept {
  return exec(path, Search::no, arguments, environment);
}

GUARD_EXPORT int execv(const char* path, Strings arguments) noexcept {
  return exec(path, Search::no, arguments);
}

GUARD_EXPORT int execvpe(const char* name, Strings arguments, Strings environment) noexcept {
  return exec(name, Search::on_path, arguments, environment);
}

GUARD_EXPORT int execvp(const char* name, Strings arguments) noexcept {
  return exec(name, Search::on_path, arguments);
}

// glibc declares that `first` is not null, but takes a null. These have other names in C++, so that
// the compiler does not rely on that.
GUARD_EXPORT int list_execl(const char* path, const char* first, ...) __asm__("execl");
GUARD_EXPORT int list_execlp(const char* name, const char* first, ...) __asm__("execlp");
GUARD_EXPORT int list_execle(const char* path, const char* first, ...) __asm__("execle");

int list_execl(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result =
      with_arguments(first, rest, [&](Strings all) { return exec(path, Search::no, all); });
  va_end(rest);
  return result;
}

int list_execlp(const char* name, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result =
      with_arguments(first, rest, [&](Strings all) { return exec(name, Search::on_path, all); });
  va_end(rest);
  return result;
}

int list_execle(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = with_arguments(
      first, rest, [&](Strings all) { return exec(path, Search::no, all, va_arg(rest, Strings)); });
  va_end(rest);
  return result;
}

GUARD_EXPORT int fexecve(int file, Strings arguments, Strings environment) noexcept {
  return exec_at(file, "", environment,
                 [&](Strings chosen) { return GUARD_NEXT(fexecve)(file, arguments, chosen); });
}

// glibc has had this function since 2.34.
GUARD_EXPORT int execveat(int folder, const char* path, Strings arguments, Strings environment,
                          int flags) noexcept {
  return exec_at(folder, path, environment, [&](Strings chosen) {
    if (const auto real = GUARD_NEXT(execveat)) return real(folder, path, arguments, chosen, flags);
    return static_cast<int>(syscall(SYS_execveat, folder, path, arguments, chosen, flags));
  });
}

#define GUARD_SPAWN(name, symbol, real, searches)                                    \
  __asm__(".symver guard_export_" #name ", " symbol);                                \
  GUARD_EXPORT int guard_export_##name(                                              \
      pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,     \
      const posix_spawnattr_t* attributes, Strings arguments, Strings environment) { \
    start();                                                                         \
    const auto spawn = real;                                                         \
    return start_child({path, searches, false}, environment, [&](Strings chosen) {   \
      return spawn(child, path, actions, attributes, arguments, chosen);             \
    });                                                                              \
  }
GUARD_SPAWN(spawn, "posix_spawn@@" GUARD_SPAWN_VERSION, GUARD_NEXT(posix_spawn), false)
GUARD_SPAWN(spawnp, "posix_spawnp@@" GUARD_SPAWN_VERSION, GUARD_NEXT(posix_spawnp), true)
#ifdef GUARD_OLD_SPAWN_VERSION
GUARD_SPAWN(old_spawn, "posix_spawn@" GUARD_OLD_SPAWN_VERSION, old_version("posix_spawn"), false)
GUARD_SPAWN(old_spawnp, "posix_spawnp@" GUARD_OLD_SPAWN_VERSION, old_version("posix_spawnp"), true)
#endif

GUARD_EXPORT int system(const char* command) {
  start();
  const auto followed = followed_command(command);
  return GUARD_NEXT(system)(followed ? followed->c_str() : command);
}

GUARD_EXPORT FILE* popen(const char* command, const char* mode) {
  start();
  const auto followed = followed_command(command);
  return GUARD_NEXT(popen)(followed ? followed->c_str() : command, mode);
}
// NOLINTEND(cert-dcl50-cpp,readability-inconsistent-declaration-parameter-name)
