/* starts LD_PRELOAD=FIRST LD_PRELOAD=SECOND: starts /bin/true under each preload in turn, and
 * prints each one's median microseconds of processor time. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { turns = 301 };

static double microseconds(struct timeval time) {
  return (double)time.tv_sec * 1e6 + (double)time.tv_usec;
}

static int compare(const void* first, const void* second) {
  return (*(const double*)first > *(const double*)second) * 2 - 1;
}

int main(int count, char** arguments) {
  static double times[2][turns];
  for (int turn = 0; count == 3 && turn < 2 * turns; ++turn) {
    char* command[] = {"/bin/true", NULL};
    char* environment[] = {arguments[1 + turn % 2], "GUARD_MODE=audit", NULL};
    pid_t child = 0;
    if (posix_spawn(&child, command[0], NULL, NULL, command, environment) != 0) return 1;
    struct rusage usage;
    wait4(child, NULL, 0, &usage);
    times[turn % 2][turn / 2] = microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
  }
  for (int side = 0; side < 2; ++side) {
    qsort(times[side], turns, sizeof(double), compare);
    printf("%f\n", times[side][turns / 2]);
  }
  return 0;
}
