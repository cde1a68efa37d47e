// An exported file holds the bytes, followed by their CUmemAllocationProp.
#include "model/physical.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "model/pools.h"

namespace cudasim {
namespace {

using Exported = std::map<ino_t, std::weak_ptr<Physical>>;

struct stat status_of(int file) {
  struct stat status {};
  require(fstat(file, &status) == 0);
  return status;
}

int opened(int file) {
  require(file >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  return file;
}

}  // namespace

Physical::Physical(const CUmemAllocationProp& properties, size_t bytes)
    : properties(properties),
      storage(std::make_shared<Storage>(bytes)),
      device(device_at(properties.location)) {}

Physical::~Physical() {
  if (file >= 0) close(file);
}

int export_physical(const std::shared_ptr<Physical>& physical) {
  if (physical->file < 0) {
    physical->file = opened(memfd_create("cudasim", MFD_CLOEXEC));
    const auto end = static_cast<off_t>(physical->storage->size());
    require(pwrite(physical->file, &physical->properties, sizeof physical->properties, end) > 0,
            CUDA_ERROR_OPERATING_SYSTEM);
    physical->storage->move_to_file(physical->file);
    the<Exported>()[status_of(physical->file).st_ino] = physical;
  }
  return opened(fcntl(physical->file, F_DUPFD_CLOEXEC, 0));
}

std::shared_ptr<Physical> import_physical(int file) {
  const struct stat status = status_of(file);
  if (auto own = the<Exported>()[status.st_ino].lock()) return own;

  CUmemAllocationProp properties{};
  const off_t bytes = status.st_size - static_cast<off_t>(sizeof properties);
  require(bytes > 0 && bytes % kGranularity == 0);
  require(pread(file, &properties, sizeof properties, bytes) == sizeof properties);
  auto physical = std::make_shared<Physical>(properties, bytes);
  physical->storage->move_to_file(file);
  return physical;
}

}  // namespace cudasim
