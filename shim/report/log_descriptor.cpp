#include "shim/report/log_descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>

#include "policies/words.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/fixed_text.hpp"
#include "shim/process/configuration.hpp"

namespace guard {
namespace {

struct Pin {
  std::string path;
  std::string owners_path;
  int number;
  FileId file;
};
const Pin* pin = nullptr;

uint64_t number_in(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

std::optional<int> descriptor_in(const std::string& path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (!matches_any_glob({"/dev/fd/*", "/proc/self/fd/*"}, path)) return std::nullopt;
  return static_cast<int>(number_in(base_name(path)));
}

}  // namespace

std::string describe_pin(const std::string& path) {
  const auto number = descriptor_in(path);
  if (!number) return {};
  const FileId file = id_of(*number);  // It matches no file if the descriptor is closed.
  return FixedText<64>("%d:%lu:%lu:", getpid(), file.device, file.inode).c_str() + path;
}

void pin_log_descriptor() {
  const std::string& path = settings().log;
  const auto number = descriptor_in(path);
  if (!number) return;
  std::string value(find_variable(pin_variable).value_or(""));
  if (!value.ends_with(":" + path)) {
    if (*number <= STDERR_FILENO) return;
    value = describe_pin(path);
    set_variable(pin_variable, value);
  }
  const auto parts = split(value, ':');
  if (parts.size() != 4) return;
  pin = new Pin{path,
                "/proc/" + std::string(parts[0]) + "/fd/" + std::to_string(*number),
                *number,
                {number_in(parts[1]), number_in(parts[2])}};
}

bool is_pinned_log(const char* path) { return pin != nullptr && pin->path == path; }

int own_descriptor_for_pinned_log() {
  for (const int descriptor : {pin->number, STDERR_FILENO, STDOUT_FILENO}) {
    if (pin->file && id_of(descriptor) == pin->file) return descriptor;
  }
  return -1;
}

int open_pinned_log(int flags) {
  const FileId file = id_of(pin->owners_path.c_str());
  if (!file) return -1;
  errno = EBADF;
  return file == pin->file ? open(pin->owners_path.c_str(), flags & ~O_CREAT) : -1;
}

}  // namespace guard
