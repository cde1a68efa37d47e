#include "shim/host/processes.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "shim/host/files.hpp"
#include "shim/host/fixed_text.hpp"

namespace guard {
namespace {

using Block = std::array<char, 4096>;

int open_in_proc(pid_t process, const char* file) {
  return open(FixedText<64>("/proc/%d/%s", process, file).c_str(), O_RDONLY | O_CLOEXEC);
}

// Returns the block's first `kept` bytes, followed by as much of the file as fits.
std::string_view read_on(const Descriptor& file, Block& block, size_t kept = 0) {
  const ssize_t got = read(*file, &block[kept], block.size() - kept);
  return {block.data(), kept + std::max<ssize_t>(got, 0)};
}

// Fields are numbered as in proc(5). The second is a name in brackets, which may hold any
// character.
uint64_t field_of_status(pid_t process, int field) {
  Block block;
  const std::string_view line = read_on(Descriptor(open_in_proc(process, "stat")), block);
  size_t blank = line.rfind(')');
  for (int at = 2; at < field && blank < line.size(); ++at) blank = line.find(' ', blank + 1);
  uint64_t value = 0;
  if (blank < line.size()) std::from_chars(line.begin() + blank + 1, line.end(), value);
  return value;
}

}  // namespace

pid_t parent_of(pid_t process) { return static_cast<pid_t>(field_of_status(process, 4)); }

uint64_t start_of(pid_t process) { return field_of_status(process, 22); }

bool has_thread_named(pid_t process, std::string_view name) {
  const Descriptor folder(open_in_proc(process, "task"));
  alignas(dirent64) Block entries;
  for (long size = 0; (size = syscall(SYS_getdents64, *folder, &entries, sizeof entries)) > 0;) {
    for (long at = 0; at < size;) {
      const auto& entry = reinterpret_cast<const dirent64&>(entries[at]);
      at += entry.d_reclen;
      const FixedText<32> file("task/%.16s/comm", entry.d_name);
      if (entry.d_name[0] != '.' && shows(process, file.c_str(), name)) return true;
    }
  }
  return false;
}

bool shows(pid_t process, const char* file, std::string_view text) {
  const Descriptor opened(open_in_proc(process, file));
  Block block;
  text = text.substr(0, block.size() / 4);
  for (size_t kept = 0;;) {
    const std::string_view part = read_on(opened, block, kept);
    if (part.find(text) != std::string_view::npos) return true;
    if (part.size() == kept) return false;
    kept = std::min(part.size(), text.size());
    std::memmove(block.data(), part.end() - kept, kept);
  }
}

}  // namespace guard
