#include "shim/memory/group.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "shim/host/files.hpp"
#include "shim/host/undisturbed.hpp"

namespace guard {
namespace {

constexpr uint64_t format = 0x3170756f72676763;  // "cggroup1"
constexpr size_t max_members = 1024;
constexpr size_t max_gpus = 64;

// A cell's low 48 bits count bytes, and its high bits count how often its slot has been taken. A
// member that clears a dead member's cell therefore cannot clear the next holder's by mistake.
constexpr uint64_t one_generation = uint64_t{1} << 48;
constexpr uint64_t bytes_mask = one_generation - 1;

constexpr int open_flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

struct flock lock_on(size_t slot) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = static_cast<off_t>(slot);
  lock.l_len = 1;
  return lock;
}

bool is_taken(int descriptor, size_t slot) {
  struct flock lock = lock_on(slot);
  return fcntl(descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

}  // namespace

struct Group::Shared {
  using Column = std::array<std::atomic<uint64_t>, max_members>;

  std::atomic<uint64_t> format;
  std::atomic<uint64_t> slots_used;
  std::array<std::atomic<uint64_t>, max_gpus> gpus;
  Column limits;  // 0 while a slot changes hands
  std::array<Column, max_gpus> cells;

  [[nodiscard]] size_t slots() const { return std::min<size_t>(slots_used, max_members); }
};

std::optional<std::string> Group::join(const std::string& path, uint64_t limit) {
  path_ = path;
  // The mapping keeps the lock alive, so no descriptor is left for the program to close.
  const Descriptor file(open(path.c_str(), open_flags | O_CREAT, 0600));
  if (!file) {
    return errno == EACCES || errno == ELOOP
               ? path + " is not this user's own file; choose another name"
               : path + ": " + std::strerror(errno);
  }
  auto problem = map(*file);
  if (!problem) problem = take_slot(*file, limit);
  if (problem && shared_ != nullptr) munmap(shared_, sizeof(Shared));
  return problem;
}

std::optional<std::string> Group::map(int descriptor) {
  const std::string damaged =
      path_ + " is damaged; remove it once the group's processes have ended";
  struct stat status {};
  fstat(descriptor, &status);
  if (status.st_uid != geteuid()) return path_ + " is another user's; choose another name";
  if ((status.st_mode & 077) != 0) return path_ + " is open to other users; remove it";
  if (!S_ISREG(status.st_mode) || (status.st_size != 0 && status.st_size != sizeof(Shared))) {
    return damaged;
  }
  inode_ = status.st_ino;

  // All zeros is an empty group, so any number of processes can make the file at once. Its pages
  // are claimed now, as touching one later on a full disk would kill the program.
  if (status.st_size == 0 && ftruncate(descriptor, sizeof(Shared)) != 0) {
    return path_ + ": " + std::strerror(errno);
  }
  if (fallocate(descriptor, 0, 0, sizeof(Shared)) != 0 && errno == ENOSPC) {
    return path_ + ": " + std::strerror(errno);
  }
  void* address = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (address == MAP_FAILED) return path_ + ": " + std::strerror(errno);
  madvise(address, sizeof(Shared), MADV_DONTFORK);
  shared_ = static_cast<Shared*>(address);

  uint64_t found = 0;
  const bool known = shared_->format.compare_exchange_strong(found, format) || found == format;
  return known && shared_->slots_used <= max_members ? std::nullopt : std::optional(damaged);
}

std::optional<std::string> Group::take_slot(int descriptor, uint64_t limit) {
  // A dead member's limit must not be mistaken for that of the one who takes its slot.
  const auto agrees = [&](size_t slot) {
    uint64_t theirs = shared_->limits[slot];
    if (theirs == 0 || theirs == limit + 1) return true;
    return !is_taken(descriptor, slot) && shared_->limits[slot].compare_exchange_strong(theirs, 0);
  };
  const auto all_agree = [&] {
    for (size_t slot = 0; slot < shared_->slots(); ++slot) {
      if (agrees(slot)) continue;
      if (!agrees(slot)) return false;  // the slot may have changed hands meanwhile
    }
    return true;
  };
  const std::string differs =
      "a running member has a different GUARD_MEMORY_LIMIT; give all the same";
  if (!all_agree()) return differs;

  for (;; ++slot_) {
    if (slot_ == max_members) return "it already has " + std::to_string(max_members) + " members";
    struct flock lock = lock_on(slot_);
    if (fcntl(descriptor, F_OFD_SETLK, &lock) == 0) break;
    if (errno != EAGAIN && errno != EACCES)
      return "cannot lock " + path_ + ": " + std::strerror(errno);
  }
  for (auto& column : shared_->cells)
    column[slot_] = (column[slot_] & ~bytes_mask) + one_generation;
  for (uint64_t used = shared_->slots_used; used <= slot_;) {
    shared_->slots_used.compare_exchange_weak(used, slot_ + 1);
  }
  shared_->limits[slot_] = limit + 1;
  return all_agree() ? std::nullopt : std::optional(differs);
}

std::optional<size_t> Group::column_for(std::string_view uuid) {
  uint64_t name = 1;
  for (const char letter : uuid) name = name * 0x100000001b3 + static_cast<unsigned char>(letter);
  for (size_t column = 0; column < max_gpus; ++column) {
    uint64_t found = 0;
    if (shared_->gpus[column].compare_exchange_strong(found, name) || found == name) return column;
  }
  return std::nullopt;
}

uint64_t Group::column_total(size_t column) const {
  uint64_t bytes = 0;
  for (const auto& cell : std::span(shared_->cells[column]).first(shared_->slots())) {
    bytes += cell & bytes_mask;
  }
  return bytes;
}

void Group::clear_dead_members(size_t column) {
  const Undisturbed undisturbed;
  const Descriptor file(open(path_.c_str(), open_flags));
  struct stat status {};
  if (!file || fstat(*file, &status) != 0 || status.st_ino != inode_) return;
  for (size_t slot = 0; slot < shared_->slots(); ++slot) {
    auto& cell = shared_->cells[column][slot];
    uint64_t seen = cell;
    if ((seen & bytes_mask) == 0 || slot == slot_ || is_taken(*file, slot)) continue;
    cell.compare_exchange_strong(seen, seen & ~bytes_mask);
  }
}

bool Group::try_charge(size_t column, uint64_t bytes, uint64_t limit) {
  auto& own = shared_->cells[column][slot_];
  if (bytes > std::min(limit, bytes_mask / 2) || (own & bytes_mask) > bytes_mask / 2) return false;
  const auto has_room = [&] { return column_total(column) + bytes <= limit; };
  // Each member adds first and checks after, so of two that race at least one sees the other.
  constexpr size_t max_races = 8;
  for (size_t race = 0; race < max_races; ++race) {
    if (!has_room()) clear_dead_members(column);
    if (!has_room()) return false;
    own += bytes;
    if (column_total(column) <= limit) return true;
    own -= bytes;
    for (size_t turn = 0; turn <= slot_ % max_races; ++turn) sched_yield();
  }
  return false;
}

void Group::refund(size_t column, uint64_t bytes) {
  // Never more than is there, which would borrow from the cell's generation.
  auto& own = shared_->cells[column][slot_];
  for (uint64_t seen = own;
       !own.compare_exchange_weak(seen, seen - std::min(bytes, seen & bytes_mask));) {
  }
}

uint64_t Group::held(size_t column) {
  clear_dead_members(column);
  return column_total(column);
}

}  // namespace guard
