#include "model/storage.h"

#include <sys/mman.h>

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

void Storage::move_to_file(int file) {
  std::byte* shared = map(size_, MAP_SHARED, file);
  if (touched()) {
    std::memcpy(shared, data_, size_);
    munmap(data_, size_);
  }
  data_ = shared;
}

}  // namespace cudasim
