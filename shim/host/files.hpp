#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace guard {

// Closes at the end of the block.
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

// A file that is open for reading until the end of the block.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  // Returns how many bytes there were.
  size_t read_at(uint64_t offset, void* buffer, size_t size) const;

  // Sets errno on failure, to EFBIG past `most` bytes.
  [[nodiscard]] std::optional<std::string> read_all(size_t most) const;

 private:
  Descriptor descriptor_;
};

bool file_exists(const std::string& path);
std::string working_folder();
std::string program_path();

}  // namespace guard
