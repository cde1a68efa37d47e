#include "runtime/steering.h"

#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <utility>

namespace standin {
namespace {

// What this thread last fetched as one integer, until it next allocates.
constinit thread_local uint64_t fetched_count = 0;

}  // namespace

void note_download(const void* value, size_t bytes) {
  fetched_count = 0;
  if (bytes == 4 || bytes == 8) std::memcpy(&fetched_count, value, bytes);
}

// Allocators round up to 2 MiB, so only a count far above that shows in the size beyond chance.
void check_allocation(size_t bytes) {
  constexpr uint64_t kRounding = 2 << 20;
  const uint64_t count = std::exchange(fetched_count, 0);
  if (count < 16 * kRounding || bytes < count || bytes % count > kRounding) return;
  static constinit std::atomic_flag warned;
  if (warned.test_and_set()) return;
  std::fprintf(stderr,
               "cudasim: an allocation of %.1f GiB seems to be sized by the number %" PRIu64
               ", just read from the GPU. No kernel runs, so a computed number is arbitrary, and "
               "so is this run's peak memory\n",
               static_cast<double>(bytes) / (1 << 30), count);
}

}  // namespace standin
