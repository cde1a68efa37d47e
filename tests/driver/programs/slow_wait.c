/* A wait that lasts, as none on the simulator does. */
#include <unistd.h>

int cuCtxSynchronize(void) { return usleep(20000); }
