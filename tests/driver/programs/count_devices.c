/* Prints what a shared runtime of any version says when it is asked for devices. */
#include <stdio.h>

int cudaGetDeviceCount(int* count);

int main(void) {
  int count = 0;
  const int error = cudaGetDeviceCount(&count);
  printf("[%d, %d]\n", error, count);
  return 0;
}
