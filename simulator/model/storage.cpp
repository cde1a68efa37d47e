#include "model/storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "model/errors.h"

namespace cudasim {
namespace {

std::byte* map(size_t bytes, int flags, int file) {
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
  require(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return static_cast<std::byte*>(mapped);
}

}  // namespace

Storage::~Storage() {
  if (touched()) munmap(data_, size_);
}

std::byte* Storage::data() {
  if (!touched()) data_ = map(size_, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  return data_;
}

void Storage::zero(size_t offset, size_t bytes) {
  if (!touched()) return;
  const size_t page = getpagesize();
  const size_t end = offset + bytes;
  const size_t first_whole = round_up(offset, page);
  const size_t last_part = end / page * page;
  if (first_whole < last_part && madvise(data_ + first_whole, last_part - first_whole,
                                         in_file_ ? MADV_REMOVE : MADV_DONTNEED) == 0) {
    std::memset(data_ + offset, 0, first_whole - offset);
    offset = last_part;
  }
  std::memset(data_ + offset, 0, end - offset);
}

void Storage::move_to_file(int file) {
  std::byte* shared = map(size_, MAP_SHARED, file);
  if (touched()) {
    std::memcpy(shared, data_, size_);
    munmap(data_, size_);
  }
  data_ = shared;
  in_file_ = true;
}

}  // namespace cudasim
