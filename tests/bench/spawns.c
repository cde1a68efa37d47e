/* For each line that it reads, starts /bin/true ten times, and prints the microseconds of processor
 * time that one start took in this process and its child together. */
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

extern char** environ;

enum { starts = 10 };

static double microseconds(int whose) {
  struct rusage usage;
  getrusage(whose, &usage);
  return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e6 +
         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static double so_far(void) { return microseconds(RUSAGE_SELF) + microseconds(RUSAGE_CHILDREN); }

int main(void) {
  char* command[] = {"/bin/true", NULL};
  while (getchar() != EOF) {
    const double before = so_far();
    for (int start = 0; start < starts; ++start) {
      pid_t child = 0;
      if (posix_spawn(&child, command[0], NULL, NULL, command, environ) != 0) return 1;
      waitpid(child, NULL, 0);
    }
    printf("%f\n", (so_far() - before) / starts);
    fflush(stdout);
  }
  return 0;
}
