#include "shim/host/files.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "shim/host/threads.hpp"

namespace guard {

InputFile::InputFile(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

FileId id_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? FileId{status.st_dev, status.st_ino} : FileId();
}

FileId id_of(const char* path) {
  struct stat status {};
  return stat(path, &status) == 0 ? FileId{status.st_dev, status.st_ino} : FileId();
}

size_t InputFile::read_at(uint64_t offset, void* buffer, size_t size) const {
  const ssize_t got =
      TEMP_FAILURE_RETRY(pread(*descriptor_, buffer, size, static_cast<off_t>(offset)));
  return got < 0 ? 0 : got;
}

std::optional<std::string> InputFile::read_all(size_t most) const {
  if (!descriptor_) return std::nullopt;
  std::string text;
  std::string block(4096, '\0');
  while (text.size() <= most) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(*descriptor_, block.data(), block.size()));
    if (got < 0) return std::nullopt;
    if (got == 0) return text;
    text.append(block, 0, got);
  }
  errno = EFBIG;
  return std::nullopt;
}

void InputFile::for_each_line(const std::function<void(std::string_view)>& visit) const {
  std::string text;
  std::string block(4096, '\0');
  for (;;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(*descriptor_, block.data(), block.size()));
    if (got <= 0) return;
    text.append(block, 0, got);
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
      visit(std::string_view(text).substr(start, end - start));
    }
    text.erase(0, start);
  }
}

void leave_programs_descriptors() {
  constexpr long close_range_call = 436;  // from Linux 5.9
  constexpr unsigned unshare_first = 2;
  if (syscall(close_range_call, 0U, ~0U, unshare_first) != 0) unshare(CLONE_FILES);
}

void run_with_own_descriptors(std::function<void()> work) {
  const auto run = [](void* work) -> void* {
    leave_programs_descriptors();
    (*static_cast<std::function<void()>*>(work))();
    return nullptr;
  };
  const auto thread = start_thread(run, &work);
  if (!thread) return work();
  pthread_join(*thread, nullptr);
}

void run_with_a_free_descriptor(std::function<void()> work) {
  const bool has_one = Descriptor(open("/", O_PATH | O_CLOEXEC)) || errno != EMFILE;
  has_one ? work() : run_with_own_descriptors(std::move(work));
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_pipe(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
}

std::string working_folder() {
  std::string path(PATH_MAX, '\0');
  return getcwd(path.data(), path.size()) != nullptr ? path.c_str() : "";
}

std::string program_path() {
  std::string path(PATH_MAX, '\0');
  const ssize_t length = readlink("/proc/self/exe", path.data(), path.size());
  if (length <= 0) return program_invocation_name;
  path.resize(length);
  if (path.ends_with(deleted_mark)) path.resize(path.size() - deleted_mark.size());
  return path;
}

std::string command_line_of(const std::string& process) {
  return InputFile("/proc/" + process + "/cmdline").read_all(4 << 20).value_or("");
}

}  // namespace guard
