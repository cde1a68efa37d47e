#include "disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "machine/files.h"
#include "store.h"

namespace dry_run {
namespace {

int error_of(long result) { return result < 0 ? errno : 0; }

// Holes stay holes, since a database's file may be far larger than its data.
int copy_content(int from, int to, const Status& status) {
  if (ioctl(to, FICLONE, from) == 0) return 0;
  struct statvfs room {};
  if (fstatvfs(to, &room) == 0 && room.f_blocks != 0 &&
      room.f_bavail * room.f_frsize < static_cast<uint64_t>(status.st_blocks) * 512) {
    return ENOSPC;
  }
  off_t next = 0;
  while ((next = lseek(from, next, SEEK_DATA)) >= 0) {
    const off_t end = lseek(from, next, SEEK_HOLE);
    if (end < 0 || lseek(to, next, SEEK_SET) < 0) return errno;
    while (next < end) {
      const ssize_t sent = TEMP_FAILURE_RETRY(sendfile(to, from, &next, end - next));
      if (sent <= 0) return sent == 0 ? EIO : errno;
    }
  }
  return errno == ENXIO ? error_of(ftruncate(to, status.st_size)) : errno;
}

// Access lists are among these attributes. A file system may refuse any of them.
void copy_attributes(int from, int to, const Status& status) {
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t length = flistxattr(from, names.data(), names.size());
  for (ssize_t at = 0; at < length; at += static_cast<ssize_t>(strlen(&names[at])) + 1) {
    const ssize_t size = fgetxattr(from, &names[at], value.data(), value.size());
    if (size >= 0) fsetxattr(to, &names[at], value.data(), size, 0);
  }
  [[maybe_unused]] const int ignored = fchown(to, status.st_uid, status.st_gid);
  fchmod(to, status.st_mode & ALLPERMS);
  futimens(to, std::array{status.st_atim, status.st_mtim}.data());
}

int copy_file(const std::string& from, const std::string& to, const Status& status,
              bool with_content) {
  const int source = open(from.c_str(), O_RDONLY | O_CLOEXEC);
  if (source < 0 && with_content) return errno;
  const int target = open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  int error = error_of(target);
  if (error == 0 && with_content) error = copy_content(source, target, status);
  if (error == 0) copy_attributes(source, target, status);
  if (target >= 0 && close(target) != 0 && error == 0) error = errno;
  if (source >= 0) close(source);
  return error;
}

int copy_tree(const std::string& from, const std::string& to) {
  if (const int error = copy_entry(from, to); error != 0 || !is_folder(from)) return error;
  if (access(from.c_str(), R_OK) != 0) return errno;
  for (const std::string& name : names_in(from)) {
    if (const int error = copy_tree(path_in(from, name), path_in(to, name))) return error;
  }
  return 0;
}

}  // namespace

// Older versions of glibc have no function of this name, so the kernel is asked directly.
std::optional<Status> status_of(const std::string& path, bool follows) {
  Status status{};
  const int flags = follows ? 0 : AT_SYMLINK_NOFOLLOW;
  if (syscall(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, flags) != 0) return std::nullopt;
  return status;
}

bool is_folder(const std::string& path) {
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode);
}

std::string link_target(const std::string& path) {
  std::string target(PATH_MAX, '\0');
  const long size = syscall(SYS_readlinkat, AT_FDCWD, path.c_str(), target.data(), target.size());
  target.resize(std::max(size, 0L));
  return target;
}

std::string parent_of(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

std::string path_in(const std::string& folder, std::string_view name) {
  return std::string(folder).append(folder == "/" ? "" : "/").append(name);
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  DIR* stream = opendir(folder.c_str());
  if (stream == nullptr) return names;
  while (const dirent* entry = readdir(stream)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(stream);
  return names;
}

int make_folders(const std::string& path) {
  if (is_folder(path)) return 0;
  if (const int error = make_folders(parent_of(path))) return error;
  return error_of(mkdir(path.c_str(), 0777));
}

int make_mark(const std::string& path) {
  if (const int error = make_folders(parent_of(path))) return error;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  return error_of(file < 0 ? file : close(file));
}

void remove_tree(const std::string& path) {
  if (is_folder(path)) {
    for (const std::string& name : names_in(path)) remove_tree(path_in(path, name));
  }
  remove(path.c_str());
}

int copy_entry(const std::string& from, const std::string& to, bool with_content) {
  const auto status = status_of(from);
  if (!status) return errno;
  if (S_ISDIR(status->st_mode)) return make_folders(to);
  const std::string part = path_in(parent_of(to), kOwnPrefix) + std::to_string(getpid());
  unlink(part.c_str());
  int error = EPERM;
  if (S_ISREG(status->st_mode)) error = copy_file(from, part, *status, with_content);
  if (S_ISLNK(status->st_mode)) error = error_of(symlink(link_target(from).c_str(), part.c_str()));
  if (S_ISFIFO(status->st_mode)) error = error_of(mkfifo(part.c_str(), status->st_mode));
  if (error == 0) error = error_of(rename(part.c_str(), to.c_str()));
  if (error != 0) unlink(part.c_str());
  return error;
}

int move_tree(const std::string& from, const std::string& to) {
  int error = error_of(rename(from.c_str(), to.c_str()));
  if (error == EXDEV && (error = copy_tree(from, to)) == 0) remove_tree(from);
  return error;
}

std::vector<Mapping> mappings_of(const std::string& process) {
  std::vector<Mapping> mappings;
  const std::string text = cudasim::read_whole("/proc/" + process + "/maps").value_or("");
  for (size_t at = 0, end = 0; (end = text.find('\n', at)) != std::string::npos; at = end + 1) {
    const std::string line = text.substr(at, end - at);
    const size_t path = line.find('/');
    if (path == std::string::npos) continue;
    char* rest = nullptr;
    const uintptr_t first = strtoul(line.c_str(), &rest, 16);
    const uintptr_t last = strtoul(rest + 1, &rest, 16);
    mappings.push_back({first, last, std::string(rest + 1, 4), line.substr(path)});
  }
  return mappings;
}

}  // namespace dry_run
