/* A program that uses the variables of pointer_variables.c too. */
#include <stdio.h>

extern int (*cuDeviceGetCount)(int*);
int count_gpus(void);

int main(void) {
  const int counted = count_gpus();
  int own = 0;
  cuDeviceGetCount(&own);
  printf("[%d, %d]\n", counted, own);
  return 0;
}
