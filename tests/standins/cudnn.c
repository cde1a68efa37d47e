// XLA opens a cuDNN handle for every device before it runs anything. This is enough for that, and
// for nothing that uses the handle.
#include <stddef.h>
#include <stdlib.h>

enum { kSuccess = 0, kBadParameter = 2000, kAllocationFailed = 4003 };

// Major, minor and patch. XLA refuses a minor version older than the one that it was built with.
static const int kVersion[] = {9, 99, 0};

size_t cudnnGetVersion(void) { return kVersion[0] * 10000 + kVersion[1] * 100 + kVersion[2]; }

int cudnnGetProperty(unsigned part, int* value) {
  if (part >= sizeof kVersion / sizeof kVersion[0] || value == NULL) return kBadParameter;
  *value = kVersion[part];
  return kSuccess;
}

int cudnnCreate(void** handle) {
  if (handle == NULL) return kBadParameter;
  *handle = malloc(1);
  return *handle != NULL ? kSuccess : kAllocationFailed;
}

int cudnnDestroy(void* handle) {
  free(handle);
  return kSuccess;
}
