/* Prints its environment, and then what cuInit returns. */
#include <cuda.h>
#include <stdio.h>

int main(int count, char** arguments, char** variables) {
  (void)count, (void)arguments;
  while (*variables != NULL) puts(*variables++);
  printf("%d\n", cuInit(0));
  return 0;
}
