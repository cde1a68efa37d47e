/* Uses each of the C library's functions that the guard replaces. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char** arguments) {
  void* self = dlopen(NULL, RTLD_NOW);
  int statuses[3] = {0};
  if (count > 1) return dlopen(arguments[1], RTLD_NOW) != NULL;
  if (fork() == 0) _exit(3);
  wait(&statuses[0]);
  if (fork() == 0) quick_exit(4);
  wait(&statuses[1]);
  if (fork() == 0) execl(arguments[0], arguments[0], "absent.so", NULL);
  wait(&statuses[2]);
  printf("[%d, %d, %d, %d, %d, %d]\n", WEXITSTATUS(statuses[0]), WEXITSTATUS(statuses[1]),
         statuses[2], dlsym(self, "printf") != NULL, dlsym(self, "cuInit") != NULL,
         WEXITSTATUS(system("exit 5")));
  return dlclose(self);
}
