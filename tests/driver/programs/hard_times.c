/* Copies a value to the device and back, in the circumstances that its argument names. Prints how
 * many round trips came out right. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static CUcontext context;
static atomic_int right;
static atomic_int stop;

static void* round_trip(void* unused) {
  CUdeviceptr address = 0;
  int value = 42;
  int back = 0;
  right += !cuCtxSetCurrent(context) && !cuMemAlloc(&address, 4) &&
           !cuMemcpyHtoD(address, &value, 4) && !cuMemcpyDtoH(&back, address, 4) &&
           !cuMemFree(address) && back == value;
  return NULL;
}

static void run_thread(void* (*function)(void*), size_t stack_size) {
  pthread_attr_t attributes;
  pthread_t thread = 0;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  if (pthread_create(&thread, &attributes, function, NULL) == 0) pthread_join(thread, NULL);
}

static void at_thread_end(void* unused) { round_trip(NULL); }

static void* end_with_a_destructor(void* unused) {
  pthread_key_t key = 0;
  round_trip(NULL);
  pthread_key_create(&key, at_thread_end);
  pthread_setspecific(key, &key);
  return NULL;
}

static void* keep_calling(void* unused) {
  while (!stop) cuInit(0);
  return NULL;
}

/* Each child needs the loader's locks and the guard's. */
static void fork_among_threads(void) {
  pthread_t threads[3];
  for (int at = 0; at < 3; ++at) pthread_create(&threads[at], NULL, keep_calling, NULL);
  for (int turn = 0; turn < 200; ++turn) {
    int status = 0;
    if (fork() == 0) {
      alarm(120);
      _exit(cuInit(0) == CUDA_SUCCESS || dlopen("libm.so.6", RTLD_NOW) == NULL);
    }
    wait(&status);
    right += status == 0;
  }
  stop = 1;
  for (int at = 0; at < 3; ++at) pthread_join(threads[at], NULL);
}

static void print_result(void) { printf("%d\n", right); }
static void at_exit(void) { round_trip(NULL); }

int main(int count, char** arguments) {
  const char* const times = count > 1 ? arguments[1] : "plain";
  atexit(print_result);
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0)) return 2;

  if (!strcmp(times, "small stack")) run_thread(round_trip, 64 << 10);
  round_trip(NULL);
  if (!strcmp(times, "exit handler")) atexit(at_exit);
  if (!strcmp(times, "thread destructor")) run_thread(end_with_a_destructor, 1 << 20);
  if (!strcmp(times, "fork")) fork_among_threads();
  if (!strcmp(times, "main thread ends")) pthread_exit(NULL);
  if (!strcmp(times, "exec")) execl(arguments[0], arguments[0], NULL);
  for (int turn = 0; !strcmp(times, "many threads") && turn < 10000; ++turn) {
    run_thread(round_trip, 1 << 18);
  }
  return 0;
}
