/* Calls cuInit, prints without flushing, then ends as its arguments say: a way and a status. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char** arguments) {
  if (count != 3) return 99;
  const int status = atoi(arguments[2]);
  printf("%d\n", cuInit(0));
  if (strcmp(arguments[1], "exit") == 0) exit(status);
  if (strcmp(arguments[1], "_exit") == 0) _exit(status);
  if (strcmp(arguments[1], "_Exit") == 0) _Exit(status);
  if (strcmp(arguments[1], "quick_exit") == 0) quick_exit(status);
  return status;
}
