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
constexpr size_t most_members = 1024;
constexpr size_t most_cards = 64;

// A cell holds bytes below, and above them how often its seat has been taken. A member that clears
// a dead one's cell therefore cannot clear its successor's by mistake.
constexpr uint64_t one_taking = uint64_t{1} << 48;
constexpr uint64_t bytes_mask = one_taking - 1;

constexpr int open_flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

struct flock lock_on(size_t seat) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = static_cast<off_t>(seat);
  lock.l_len = 1;
  return lock;
}

bool is_taken(int descriptor, size_t seat) {
  struct flock lock = lock_on(seat);
  return fcntl(descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

}  // namespace

struct Group::Shared {
  using Column = std::array<std::atomic<uint64_t>, most_members>;

  std::atomic<uint64_t> format;
  std::atomic<uint64_t> seats_used;
  std::array<std::atomic<uint64_t>, most_cards> cards;
  Column limits;  // 0 while a seat changes hands
  std::array<Column, most_cards> cells;

  [[nodiscard]] size_t seats() const { return std::min<size_t>(seats_used, most_members); }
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
  if (!problem) problem = take_seat(*file, limit);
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
  return known && shared_->seats_used <= most_members ? std::nullopt : std::optional(damaged);
}

std::optional<std::string> Group::take_seat(int descriptor, uint64_t limit) {
  // A dead member's limit must not be mistaken for that of the one who takes its seat.
  const auto agrees = [&](size_t seat) {
    uint64_t theirs = shared_->limits[seat];
    if (theirs == 0 || theirs == limit + 1) return true;
    return !is_taken(descriptor, seat) && shared_->limits[seat].compare_exchange_strong(theirs, 0);
  };
  const auto all_agree = [&] {
    for (size_t seat = 0; seat < shared_->seats(); ++seat) {
      if (agrees(seat)) continue;
      if (!agrees(seat)) return false;  // the seat may have changed hands meanwhile
    }
    return true;
  };
  const std::string differs =
      "a running member has a different GUARD_MEMORY_LIMIT; give all the same";
  if (!all_agree()) return differs;

  for (;; ++seat_) {
    if (seat_ == most_members) return "it already has " + std::to_string(most_members) + " members";
    struct flock lock = lock_on(seat_);
    if (fcntl(descriptor, F_OFD_SETLK, &lock) == 0) break;
    if (errno != EAGAIN && errno != EACCES)
      return "cannot lock " + path_ + ": " + std::strerror(errno);
  }
  for (auto& column : shared_->cells) column[seat_] = (column[seat_] & ~bytes_mask) + one_taking;
  for (uint64_t used = shared_->seats_used; used <= seat_;) {
    shared_->seats_used.compare_exchange_weak(used, seat_ + 1);
  }
  shared_->limits[seat_] = limit + 1;
  return all_agree() ? std::nullopt : std::optional(differs);
}

std::optional<size_t> Group::column_for(std::string_view card) {
  uint64_t name = 1;
  for (const char letter : card) name = name * 0x100000001b3 + static_cast<unsigned char>(letter);
  for (size_t column = 0; column < most_cards; ++column) {
    uint64_t found = 0;
    if (shared_->cards[column].compare_exchange_strong(found, name) || found == name) return column;
  }
  return std::nullopt;
}

uint64_t Group::column_total(size_t column) const {
  uint64_t bytes = 0;
  for (const auto& cell : std::span(shared_->cells[column]).first(shared_->seats())) {
    bytes += cell & bytes_mask;
  }
  return bytes;
}

void Group::clear_the_dead(size_t column) {
  const Undisturbed undisturbed;
  const Descriptor file(open(path_.c_str(), open_flags));
  struct stat status {};
  if (!file || fstat(*file, &status) != 0 || status.st_ino != inode_) return;
  for (size_t seat = 0; seat < shared_->seats(); ++seat) {
    auto& cell = shared_->cells[column][seat];
    uint64_t seen = cell;
    if ((seen & bytes_mask) == 0 || seat == seat_ || is_taken(*file, seat)) continue;
    cell.compare_exchange_strong(seen, seen & ~bytes_mask);
  }
}

bool Group::try_charge(size_t column, uint64_t bytes, uint64_t limit) {
  auto& own = shared_->cells[column][seat_];
  if (bytes > std::min(limit, bytes_mask / 2) || (own & bytes_mask) > bytes_mask / 2) return false;
  const auto has_room = [&] { return column_total(column) + bytes <= limit; };
  // Add, then look: of two that race for the same room, at least one sees the other.
  constexpr size_t most_races = 8;
  for (size_t race = 0; race < most_races; ++race) {
    if (!has_room()) clear_the_dead(column);
    if (!has_room()) return false;
    own += bytes;
    if (column_total(column) <= limit) return true;
    own -= bytes;
    for (size_t turn = 0; turn <= seat_ % most_races; ++turn) sched_yield();
  }
  return false;
}

void Group::refund(size_t column, uint64_t bytes) {
  // Never more than is there, or the count of takings would be touched.
  auto& own = shared_->cells[column][seat_];
  for (uint64_t seen = own;
       !own.compare_exchange_weak(seen, seen - std::min(bytes, seen & bytes_mask));) {
  }
}

uint64_t Group::held(size_t column) {
  clear_the_dead(column);
  return column_total(column);
}

}  // namespace guard
