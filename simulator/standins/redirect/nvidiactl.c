// Makes /dev/nvidiactl seem to exist, as a character device. JAX tries CUDA only if it does.
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int answer(const char* path, void* status) {
  if (path != NULL && strcmp(path, "/dev/nvidiactl") == 0) path = "/dev/null";
  return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int stat64(const char* path, struct stat64* status) { return answer(path, status); }

// What a Python built against glibc 2.32 or older calls.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __xstat64(int version, const char* path, struct stat64* status) {
  (void)version;
  return answer(path, status);
}
