/* starts LD_PRELOAD=FIRST LD_PRELOAD=SECOND: starts /bin/true under each preload in turn, and
 * prints each one's median microseconds. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

enum { turns = 1001 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int compare(const void* first, const void* second) {
  return (*(const double*)first > *(const double*)second) * 2 - 1;
}

int main(int count, char** arguments) {
  static double times[2][turns];
  for (int turn = 0; count == 3 && turn < 2 * turns; ++turn) {
    char* command[] = {"/bin/true", NULL};
    char* environment[] = {arguments[1 + turn % 2], "GUARD_MODE=audit", NULL};
    const double before = now();
    pid_t child = 0;
    if (posix_spawn(&child, command[0], NULL, NULL, command, environment) != 0) return 1;
    waitpid(child, NULL, 0);
    times[turn % 2][turn / 2] = now() - before;
  }
  for (int side = 0; side < 2; ++side) {
    qsort(times[side], turns, sizeof(double), compare);
    printf("%f\n", times[side][turns / 2]);
  }
  return 0;
}
