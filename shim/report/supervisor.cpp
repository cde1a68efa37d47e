#include "shim/report/supervisor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstring>

#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/report/output.hpp"

namespace guard {
namespace {

const char* marks_folder = nullptr;
std::atomic<const char*> inner_marks_folder{nullptr};
const char* notice_file = nullptr;
std::atomic<pid_t> job{0};
std::atomic<bool> called_cuda{false};

bool make_file(int folder, const char* name) {
  return Descriptor(openat(folder, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) ||
         errno == EEXIST;
}

bool make_mark(const char* path, const char* mark) {
  if (path == nullptr) return true;
  const Undisturbed undisturbed;
  const Descriptor folder(open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return folder && make_file(*folder, mark);
}

}  // namespace

void find_supervisor() {
  // Copies, because a program may write its title over its environment.
  if (const auto folder = find_variable("CUDAGUARD_RUN_MARKS"); folder && !folder->empty()) {
    marks_folder = strndup(folder->data(), folder->size());
  }
  const std::string_view notice = find_variable("CUDAGUARD_RUN_NOTICE").value_or("");
  pid_t pid = 0;
  const auto [end, error] = std::from_chars(notice.begin(), notice.end(), pid);
  if (error != std::errc() || pid <= 0 || end == notice.end()) return;
  notice_file = strndup(end + 1, notice.end() - end - 1);
  if (notice_file != nullptr) job = pid;
}

bool tell_supervisor(const char* mark) { return make_mark(marks_folder, mark); }

void add_supervisor(const char* folder) {
  inner_marks_folder = strdup(folder);
  if (called_cuda) make_mark(folder, "cuda_call");  // NOLINT(*.Malloc): the atomic holds the copy
}

void note_cuda_call() {
  if (called_cuda.exchange(true)) return;
  make_mark(marks_folder, "cuda_call");
  make_mark(inner_marks_folder, "cuda_call");
  // Once the job has ended, nobody would remove the file.
  const bool job_lives = job != 0 && job != getpid() && (kill(job, 0) == 0 || errno == EPERM);
  if (job_lives) make_file(AT_FDCWD, notice_file);
}

void keep_cuda_call_across_exec() {
  if (job == 0 || !called_cuda || job != getpid()) return;
  const Undisturbed undisturbed;
  make_file(AT_FDCWD, notice_file);
}

void say_if_no_cuda_call(int status) {
  if (job == 0 || job != getpid()) return;
  job = 0;
  const Undisturbed undisturbed;
  const bool another_called = unlink(notice_file) == 0 || errno != ENOENT;
  if (called_cuda || another_called || (status & 0xff) != 0) return;
  print_line("saw no CUDA call in this run, so nothing was checked");
}

}  // namespace guard
