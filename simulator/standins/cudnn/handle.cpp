#include "cudnn/handle.h"

using namespace standin;
using namespace standin::cudnn;

int standin::cudnn::operation(const Handle* handle) {
  if (handle == nullptr) return kBadParameter;
  return status_of(kExecutionFailed, [&] { launch_placeholder(handle->stream); });
}

STANDIN cudnnCreate(Handle** handle) {
  if (status_of(kNotInitialized, [] {}) != kSuccess) return kNotInitialized;
  return create(handle, kBadParameter);
}

STANDIN cudnnDestroy(Handle* handle) { return destroy(handle); }

STANDIN cudnnSetStream(Handle* handle, CUstream stream) {
  return answer(handle ? &handle->stream : nullptr, stream, kBadParameter);
}

STANDIN cudnnGetStream(const Handle* handle, CUstream* stream) {
  return handle ? answer(stream, handle->stream, kBadParameter) : kBadParameter;
}

STANDIN cudnnGetLastErrorString(char* message, size_t room) {
  return room > 0 ? answer(message, '\0', kBadParameter) : kSuccess;
}

// These load the library's parts ahead of their first use.
IGNORED(cudnnGraphVersionCheck)
IGNORED(cudnnOpsVersionCheck)
IGNORED(cudnnCnnVersionCheck)
IGNORED(cudnnAdvVersionCheck)
