/* Forks while other threads use the loader, and prints how many children did not end well.
 * usage: forks held|busy CHILD FORKS [LIBRARY]
 *
 * glibc leaves the lock of dl_iterate_phdr held in a child. With `held`, a thread has that lock at
 * every fork. With `busy`, threads load, unload and list libraries, and call CUDA. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t has_lock;
static int uses_cuda;
static volatile int goes_on = 1;

static int pass(struct dl_phdr_info* info, size_t size, void* data) { return 0; }

static int stay(struct dl_phdr_info* info, size_t size, void* data) {
  sem_post(&has_lock);
  while (goes_on) pause();
  return 1;
}

static void* hold(void* unused) { return dl_iterate_phdr(stay, NULL), NULL; }

static void* list(void* unused) {
  for (; goes_on; usleep(50)) {
    for (int turn = 0; turn < 200; ++turn) dl_iterate_phdr(pass, NULL);
  }
  return NULL;
}

static void* load(void* library) {
  for (; goes_on; usleep(50)) dlclose(dlopen(library, RTLD_NOW));
  return NULL;
}

static void* call(void* unused) {
  for (; goes_on; usleep(50)) cuInit(0);
  return NULL;
}

static int be_child(const char* child, void* libc) {
  const int lists = strcmp(child, "lists") == 0;
  alarm(lists ? 1 : 60);
  if (lists) dl_iterate_phdr(pass, NULL);
  if (uses_cuda) cuInit(0), cuMemFree(0);
  if (uses_cuda && dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") == NULL) return 1;
  return dlclose(libc);
}

int main(int count, char** arguments) {
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  const char* child = arguments[2];
  pthread_t thread = 0;
  int bad = 0;
  uses_cuda = strstr(child, "cuda") != NULL;
  if (strcmp(child, "cuda again") == 0) cuInit(0);

  if (strcmp(arguments[1], "held") == 0) {
    sem_init(&has_lock, 0, 0);
    pthread_create(&thread, NULL, hold, NULL);
    sem_wait(&has_lock);
  } else {
    pthread_create(&thread, NULL, list, NULL);
    pthread_create(&thread, NULL, load, arguments[4]);
    if (uses_cuda) pthread_create(&thread, NULL, call, NULL);
  }
  for (int left = atoi(arguments[3]); left > 0 && bad == 0; --left) {
    int status = 0;
    if (fork() == 0) _exit(be_child(child, libc));
    wait(&status);
    bad += status != 0;
  }
  printf("%d\n", bad);
  fflush(stdout);
  _exit(0);
}
