#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace guard {

// Owns a file descriptor, and closes it on destruction.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  explicit operator bool() const { return number_ >= 0; }
  int operator*() const { return number_; }

 private:
  int number_;
};

// Tells files apart, whatever their paths. It is false for a file that could not be examined.
struct FileId {
  dev_t device = 0;
  ino_t inode = 0;

  explicit operator bool() const { return *this != FileId(); }
  bool operator==(const FileId&) const = default;
};
FileId id_of(int descriptor);
FileId id_of(const char* path);

class InputFile {
 public:
  explicit InputFile(const std::string& path);

  // If this is false, errno says why the file could not be opened.
  explicit operator bool() const { return static_cast<bool>(descriptor_); }

  // Returns the number of bytes read, which is 0 on an error.
  size_t read_at(uint64_t offset, void* buffer, size_t size) const;

  // Sets errno on failure. It is EFBIG if the file is longer than `most` bytes.
  [[nodiscard]] std::optional<std::string> read_all(size_t most) const;

  void for_each_line(const std::function<void(std::string_view)>& visit) const;

 private:
  Descriptor descriptor_;
};

// Gives the calling thread a private table of file descriptors, if the kernel allows that.
void leave_programs_descriptors();

// Runs `work` on a new thread with a private descriptor table, if the kernel allows one, and waits
// for it. The files that it opens then cannot take a number that the program has just closed and
// expects to get back.
void run_with_own_descriptors(std::function<void()> work);

// Runs `work` on this thread, or as above if the program has used up its descriptors.
void run_with_a_free_descriptor(std::function<void()> work);

// /proc adds this to the path of a file that has been removed or replaced since it was opened.
inline constexpr std::string_view deleted_mark = " (deleted)";

bool file_exists(const std::string& path);
bool is_pipe(const std::string& path);
std::string working_folder();
std::string program_path();

// Returns the arguments of a process, separated by zero bytes. `process` is a pid, or "self".
std::string command_line_of(const std::string& process);

}  // namespace guard
