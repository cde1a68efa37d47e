#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <string>

namespace cudasim {

// There is no result if the file cannot be opened.
inline std::optional<std::string> read_whole(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::string bytes;
  std::string part(1 << 16, '\0');
  ssize_t size = 0;
  while ((size = TEMP_FAILURE_RETRY(read(file, part.data(), part.size()))) > 0) {
    bytes.append(part, 0, size);
  }
  close(file);
  return bytes;
}

}  // namespace cudasim
