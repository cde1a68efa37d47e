#include "runtime/counts.h"

#include <cstring>
#include <utility>

namespace standin {
namespace {

constinit thread_local const void* count_address = nullptr;

}  // namespace

std::optional<size_t> find_count_argument(std::string_view kernel) {
  if (kernel.find("DeviceReduceSingleTileKernel") != std::string_view::npos) return 1;
  if (kernel.find("DeviceCompactInitKernel") != std::string_view::npos) return 2;
  return std::nullopt;
}

void note_count(const void* argument) {
  std::memcpy(static_cast<void*>(&count_address), argument, sizeof count_address);
}

bool reads_count(const void* source, size_t bytes) {
  return std::exchange(count_address, nullptr) == source && (bytes == 4 || bytes == 8);
}

}  // namespace standin
