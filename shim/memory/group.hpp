// A memory limit that processes share through a file.
//
// Each member has a slot: a row of the file that only it writes, and a lock that shows it is alive.
// The kernel drops the lock when the member dies, and the row then counts for nothing. Nobody ever
// waits for anybody, so a member that is stopped or killed at any instant holds up no other.
//
// The file is opened for each use and never read through a mapping, so removing or truncating it
// harms nobody: each member writes its row again at its next allocation or free.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "shim/memory/group_file.hpp"

namespace guard {

class Group {
 public:
  // Returns an error message on failure. `limit` is any number that all members must agree on.
  std::optional<std::string> join(const std::string& path, uint64_t limit);

  // Processes number their devices differently, so a GPU's place in our row is found by its UUID.
  std::optional<size_t> column_for(std::string_view uuid);

  bool try_charge(size_t column, uint64_t bytes, uint64_t limit);
  void refund(size_t column, uint64_t bytes);

  // Both return the bytes that all living members hold on one GPU.
  uint64_t held(size_t column);
  uint64_t held(std::string_view uuid);

 private:
  std::optional<std::string> enrol(const GroupFile& file);
  bool is_usable(const GroupFile& file);
  void publish(const GroupFile& file) const;
  uint64_t held_on(uint64_t gpu);
  [[nodiscard]] bool has_room(const GroupFile& file, size_t column, uint64_t more,
                              uint64_t limit) const;

  std::mutex mutex_;
  std::string path_;
  GroupFile::Seat seat_;
  GroupFile::Row row_;
};

}  // namespace guard
