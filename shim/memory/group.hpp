// A memory limit that processes share through a mapped file.
//
// Each member has a slot: a byte of the file that it keeps locked, and a row of what it holds. The
// kernel drops the lock when the member dies, and anyone may then clear the row. Nobody ever waits
// for anybody, so a member that is stopped or killed at any instant holds up no other.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <optional>
#include <string>

namespace guard {

class Group {
 public:
  // Returns an error message on failure. `limit` is any number that all members must agree on.
  std::optional<std::string> join(const std::string& path, uint64_t limit);

  // Processes number their devices differently, so each GPU has a column by its UUID.
  std::optional<size_t> column_for(std::string_view uuid);

  bool try_charge(size_t column, uint64_t bytes, uint64_t limit);
  void refund(size_t column, uint64_t bytes);

  // What the living members hold.
  uint64_t held(size_t column);

 private:
  struct Shared;

  std::optional<std::string> map(int descriptor);
  std::optional<std::string> take_slot(int descriptor, uint64_t limit);
  [[nodiscard]] uint64_t column_total(size_t column) const;
  void clear_dead_members(size_t column);

  std::string path_;
  ino_t inode_ = 0;
  Shared* shared_ = nullptr;
  size_t slot_ = 0;
};

}  // namespace guard
