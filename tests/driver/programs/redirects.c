/* Redirects its output by close(1) and open, again and again, while its counts keep changing.
 * Prints how often open gave another descriptor. */
#include <cuda.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  const int output = dup(STDOUT_FILENO);
  int stolen = 0;
  CUcontext context = NULL;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  for (int turn = 0; turn < 2000 && stolen == 0; ++turn) {
    cuCtxSynchronize();
    close(STDOUT_FILENO);
    usleep(100);
    stolen += open("/dev/null", O_WRONLY) != STDOUT_FILENO;
  }
  dprintf(output, "%d\n", stolen);
  return 0;
}
