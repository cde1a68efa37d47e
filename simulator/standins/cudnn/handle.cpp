#include "cudnn/handle.h"

using namespace standin;
using namespace standin::cudnn;

STARTS(cudnnCreate)
DESTROYS(cudnnDestroy, Handle)
SETS(cudnnSetStream, stream)
GETS(cudnnGetStream, stream)

STANDIN cudnnGetLastErrorString(char* message, size_t room) {
  return room > 0 ? answer(message, '\0', kInvalidValue) : kSuccess;
}

// These load the library's parts ahead of their first use.
IGNORED(cudnnGraphVersionCheck)
IGNORED(cudnnOpsVersionCheck)
IGNORED(cudnnCnnVersionCheck)
IGNORED(cudnnAdvVersionCheck)
