// Injected into cuInit, it makes the driver misbehave for three of the probe's questions.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char command[4096];
static size_t length;

static int is_asking(const char* question) {
  return memmem(command, length, question, strlen(question)) != NULL;
}

static void end_child(void) { _exit(9); }

int InitializeInjection(void) {
  FILE* file = fopen("/proc/self/cmdline", "r");
  length = fread(command, 1, sizeof command, file);
  fclose(file);
  if (is_asking("green_contexts")) raise(SIGSEGV);
  if (is_asking("fork_after_start")) pthread_atfork(NULL, NULL, end_child);
  if (is_asking("nvml_names")) {
    fputs("gave up\n", stderr);
    _exit(7);
  }
  return 1;
}
