/* The `cudaguard` command. Python ignores SIGPIPE and SIGXFSZ as it starts, and keeps no record of
 * whether they were ignored already. A job must inherit that, so this notes it and then runs the
 * script that the installer has put beside it. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static int is_ignored(int number) {
  struct sigaction action;
  return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int main(int count, char** arguments) {
  (void)count;
  char ignored[32];
  snprintf(ignored, sizeof ignored, "%s %s", is_ignored(SIGPIPE) ? "SIGPIPE" : "",
           is_ignored(SIGXFSZ) ? "SIGXFSZ" : "");
  setenv("CUDAGUARD_IGNORED_SIGNALS", ignored, 1);

  /* An installer of tools links to this file from elsewhere. */
  char own[PATH_MAX];
  if (realpath((const char*)getauxval(AT_EXECFN), own) == NULL &&
      realpath("/proc/self/exe", own) == NULL) {
    fprintf(stderr, "cudaguard: cannot find its own file: %s\n", strerror(errno));
    return 126;
  }
  *strrchr(own, '/') = '\0';
  char script[PATH_MAX + 32];
  snprintf(script, sizeof script, "%s/cudaguard-python", own);
  execv(script, arguments);
  fprintf(stderr, "cudaguard: cannot run %s: %s; install the package again\n", script,
          strerror(errno));
  return 126;
}
