#include "shim/memory/group_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "policies/sizes.hpp"
#include "shim/report/output.hpp"

namespace guard {
namespace {

constexpr uint64_t format = 0x3270756f72676763;  // "cggroup2"
constexpr size_t max_members = 1024;
constexpr off_t first_row = 1 << 20;

// A member locks one byte to claim its slot, and another once its row is written. A dead member's
// row is therefore never taken for that of its successor.
constexpr off_t first_claim = max_members;
constexpr off_t first_sign_of_life = 2 * max_members;

// Members also share a lock on a byte that the path chooses, which shows in /proc/locks.
off_t byte_for(const std::string& path) {
  uint64_t hash = 0;
  for (const char letter : path) hash = (hash + static_cast<unsigned char>(letter)) * 0x100000001b3;
  return static_cast<off_t>(hash >> 3 | uint64_t{1} << 32);
}

off_t row_offset(size_t slot) {
  return first_row + static_cast<off_t>(slot * sizeof(GroupFile::Row));
}

struct flock lock_on(off_t start, off_t length, short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_start = start;
  lock.l_len = length;
  return lock;
}

bool try_lock(int descriptor, off_t byte, short type = F_WRLCK) {
  struct flock lock = lock_on(byte, 1, type);
  return fcntl(descriptor, F_OFD_SETLK, &lock) == 0;
}

// F_GETLK, unlike F_OFD_GETLK, also sees the locks that were taken through this same descriptor.
bool is_locked(int descriptor, off_t start, off_t length = 1) {
  struct flock lock = lock_on(start, length, F_WRLCK);
  return fcntl(descriptor, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

bool write_at(int descriptor, off_t offset, const auto& value) {
  return lseek(descriptor, offset, SEEK_SET) == offset &&
         write_once(descriptor, {reinterpret_cast<const char*>(&value), sizeof value});
}

}  // namespace

void GroupFile::Seat::leave() {
  if (mapping != nullptr) munmap(mapping, 1);
  *this = {};
}

GroupFile::GroupFile(const std::string& path)
    : path_(path),
      file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600)),
      problem_(inspect()) {}

std::string GroupFile::failure() const {
  const char* cause = std::strerror(errno);
  return path_ + ": " + cause;
}

std::optional<std::string> GroupFile::inspect() {
  if (!file_ && (errno == EACCES || errno == ELOOP)) {
    return path_ + " is not this user's own file; choose another name";
  }
  if (!file_ || fstat(*file_, &status_) != 0) return failure();
  if (status_.st_uid != geteuid()) return path_ + " is another user's; choose another name";
  if ((status_.st_mode & 077) != 0) return path_ + " is open to other users; remove it";
  // All zeros is an empty group, so any number of processes can make the file at once.
  const bool is_known = S_ISREG(status_.st_mode) &&
                        pread(*file_, &header_, sizeof header_, 0) >= 0 &&
                        (header_.format == 0 || header_.format == format);
  if (!is_known) return path_ + " is damaged; remove it once the group's processes have ended";
  return std::nullopt;
}

std::optional<std::string> GroupFile::take_seat(const Row& row, Seat& seat) const {
  size_t slot = 0;
  while (!try_lock(*file_, first_claim + static_cast<off_t>(slot))) {
    if (errno != EAGAIN && errno != EACCES) return "cannot lock " + failure();
    if (++slot == max_members) return "it already has " + std::to_string(max_members) + " members";
  }
  if (!write_row(slot, row) || !try_lock(*file_, first_sign_of_life + static_cast<off_t>(slot)) ||
      !try_lock(*file_, byte_for(path_), F_RDLCK)) {
    return failure();
  }
  void* mapping = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, *file_, 0);
  if (mapping == MAP_FAILED) return failure();
  madvise(mapping, 1, MADV_DONTFORK);
  seat.leave();
  seat = {slot, status_.st_ino, mapping};
  return std::nullopt;
}

GroupFile::Row GroupFile::row_at(size_t slot) const {
  Row row;
  return pread(*file_, &row, sizeof row, row_offset(slot)) == sizeof row ? row : Row{};
}

bool GroupFile::write_row(size_t slot, const Row& row) const {
  return write_at(*file_, row_offset(slot), row);
}

bool GroupFile::is_alive(size_t slot) const {
  return is_locked(*file_, first_sign_of_life + static_cast<off_t>(slot));
}

uint64_t GroupFile::sum(Members members,
                        const std::function<uint64_t(const Row&)>& value_of) const {
  uint64_t total = 0;
  std::array<Row, 8> rows;
  for (size_t first = 0; first < max_members; first += rows.size()) {
    const ssize_t size = pread(*file_, rows.data(), sizeof rows, row_offset(first));
    for (size_t at = 0; size > 0 && at < size / sizeof(Row); ++at) {
      uint64_t value = value_of(rows[at]);
      // The row is read again, as its slot may have changed hands meanwhile.
      if (value != 0 && members == Members::living) {
        value = is_alive(first + at) ? value_of(row_at(first + at)) : 0;
      }
      total = saturating_add(total, value);
    }
    if (size != sizeof rows) break;
  }
  return total;
}

bool GroupFile::has_removed_namesake() const {
  std::array<char, 32> device{};
  std::snprintf(device.data(), device.size(), " %02x:%02x:", major(status_.st_dev),
                minor(status_.st_dev));
  const std::string own_file = device.data() + std::to_string(status_.st_ino) + " ";
  const std::string byte = " " + std::to_string(byte_for(path_));
  bool found = false;
  InputFile("/proc/locks").for_each_line([&](std::string_view line) {
    found |= line.ends_with(byte) && line.find(device.data()) != std::string_view::npos &&
             line.find(own_file) == std::string_view::npos;
  });
  return found;
}

bool GroupFile::lacks_members() const {
  for (size_t slot = 0; slot < max_members; ++slot) {
    if (is_alive(slot) && row_at(slot).limit == 0) return true;
  }
  return has_removed_namesake();
}

bool GroupFile::may_lack_members() const {
  return header_.format != format || header_.lacks_members != 0;
}

void GroupFile::write_header(bool lacks_members) const {
  write_at(*file_, 0, Header{format, lacks_members ? 1U : 0U});
}

}  // namespace guard
