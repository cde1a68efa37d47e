#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace guard {

// Whether eight bytes can be read there. The kernel reads a new signal mask before it rejects an
// unknown operation.
inline bool is_readable(uintptr_t address) {
  const int before = errno;
  const bool was_read = address != 0 &&
                        syscall(SYS_rt_sigprocmask, ~0, address, nullptr, sizeof(uint64_t)) < 0 &&
                        errno == EINVAL;
  errno = before;
  return was_read;
}

}  // namespace guard
