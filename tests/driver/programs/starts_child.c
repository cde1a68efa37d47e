/* starts_child HOW PROGRAM [VARIABLE...]: starts PROGRAM with only those variables, by the function
 * that HOW names, and exits with its status. With a leading `v` it does so in a child of vfork,
 * where any use of the heap ends the program. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void* __libc_malloc(size_t size); /* NOLINT(bugprone-reserved-identifier) */
static volatile int heap_is_forbidden;

void* malloc(size_t size) {
  if (heap_is_forbidden) _exit(99);
  return __libc_malloc(size);
}

#ifdef __x86_64__
__typeof__(posix_spawn) old_spawn;
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5");
#else
#define old_spawn posix_spawn
#endif

static int is(const char* how, const char* name) { return strcmp(how, name) == 0; }

static int replace(const char* how, char* path, char** variables) {
  char* command[] = {path, NULL};
  if (is(how, "execve")) execve(path, command, variables);
  if (is(how, "execvpe")) execvpe(path, command, variables);
  if (is(how, "execle")) execle(path, path, NULL, variables);
  if (is(how, "fexecve")) fexecve(open(path, O_RDONLY), command, variables);
  if (is(how, "execveat")) execveat(open("/", O_PATH), path + 1, command, variables, 0);
  environ = variables;
  if (is(how, "execv")) execv(path, command);
  if (is(how, "execvp")) execvp(path, command);
  if (is(how, "execl")) execl(path, path, NULL);
  if (is(how, "execlp")) execlp(path, path, NULL);
  return 127;
}

static int through_shell(const char* how, const char* command, char** variables) {
  clearenv();
  while (*variables != NULL) putenv(*variables++);
  if (is(how, "system")) return system(command);
  FILE* output = popen(command, "r");
  for (int letter = getc(output); letter != EOF; letter = getc(output)) putchar(letter);
  return pclose(output);
}

int main(int count, char** arguments) {
  if (count < 3) return 2;
  const char* how = arguments[1];
  char* command[] = {arguments[2], NULL};
  char** variables = arguments + 3;
  pid_t child = 0;
  if (is(how, "system") || is(how, "popen")) {
    return WEXITSTATUS(through_shell(how, command[0], variables));
  }
  if (strstr(how, "spawn") != NULL) {
    __typeof__(posix_spawn)* spawn = is(how, "old_spawn") ? old_spawn : posix_spawn;
    if (is(how, "posix_spawnp")) spawn = posix_spawnp;
    heap_is_forbidden = 1;
    const int error = spawn(&child, command[0], NULL, NULL, command, variables);
    if (error != 0) return error;
  } else if (how[0] == 'v') {
    heap_is_forbidden = 1;
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (vfork() == 0) _exit(replace(how + 1, command[0], variables));
  } else {
    return replace(how, command[0], variables);
  }
  heap_is_forbidden = 0;
  int status = 0;
  wait(&status);
  return WEXITSTATUS(status);
}
