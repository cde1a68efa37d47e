#include "shim/memory/pytorch_cache.hpp"

#include "policies/sizes.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/reserve.hpp"
#include "shim/memory/holders.hpp"
#include "shim/memory/tensor_makers.hpp"
#include "shim/process/cards.hpp"
#include "shim/report/text.hpp"

namespace guard {

// Only the thread that holds PyTorch's lock on the device changes this. What every allocation reads
// comes first, so that it shares a cache line.
struct alignas(64) PytorchCache {
  TensorSampler sampler;
  TensorJournal journal;
  TensorMakers makers;

  // The journal's lock guards these two.
  uint64_t held_at_peak = 0;
  uint64_t reserved_at_peak = 0;
};

namespace {

// This is c10::reportMemoryUsageToProfiler. `bytes` is negative for a free.
constexpr std::string_view report_name = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
struct TorchDevice {
  int8_t type;
  int8_t index;
};
using Report = void (*)(void* block, int64_t bytes, size_t used, size_t reserved, TorchDevice);

std::atomic<Report> next_report{nullptr};

void note_block(uint64_t address, int64_t bytes, uint64_t used, uint64_t reserved, int device) {
  auto& slot = cards[device].pytorch_cache;
  if (slot.load(std::memory_order_relaxed) == nullptr) [[unlikely]] {
    // A child that is forked after CUDA has started still frees its copies of the parent's tensors.
    if (accounts[device].peak() == 0) return;
    slot = new PytorchCache;
  }
  PytorchCache& cache = *slot.load(std::memory_order_relaxed);
  CacheUse& use = cards[device].pytorch;
  const uint64_t peak = use.peak.load(std::memory_order_relaxed);

  TensorJournal::Entry& entry = cache.journal.begin_entry(address, used, bytes <= 0);
  if (bytes > 0 && !is_short_of_memory()) {
    entry.weight = cache.sampler.weigh(bytes, peak);
    cache.makers.note_allocation(bytes, entry);
  }
  cache.journal.end_entry();

  use.bytes.store(used, std::memory_order_relaxed);
  if (used <= peak) return;
  cache.journal.with_totals([&](TensorJournal::Totals& totals) {
    totals.tally.note_peak();
    cache.held_at_peak = accounts[device].held();
    cache.reserved_at_peak = reserved;
    use.peak.store(used, std::memory_order_relaxed);
  });
}

[[gnu::hot]] void report(void* block, int64_t bytes, size_t used, size_t reserved,
                         TorchDevice device) {
  if (is_tracked(device.index)) {
    note_block(reinterpret_cast<uintptr_t>(block), bytes, used, reserved, device.index);
  }
  next_report.load(std::memory_order_relaxed)(block, bytes, used, reserved, device);
}

std::vector<Holder> holders_of(const std::vector<TensorTally::Share>& shares) {
  std::vector<Holder> holders;
  for (const auto& [line, bytes, is_estimated] : shares) {
    if (line != no_holder) holders.push_back({holder_with(line).place, {}, bytes, is_estimated});
  }
  return holders;
}

}  // namespace

void watch_pytorchs_cache() {
  static std::atomic<bool> has_tried{false};
  if (has_tried.exchange(true)) return;
  TensorMakers::find_autograd();
  next_report = first_definition<Report>(report_name);
  const auto allocator =
      find_module([](const Module& module) { return module.soname() == pytorchs_allocator; });
  const bool is_replaced =
      allocator && next_report != nullptr &&
      allocator->rebind(report_name, reinterpret_cast<void*>(report)) != nullptr;
  if (!is_replaced) {
    warn(
        "this version of PyTorch does not report its tensors, so the holders of its memory are "
        "the lines that grew its cache");
  }
}

std::optional<Holdings> pytorchs_tensors(int device, When when) {
  PytorchCache* cache = cards[device].pytorch_cache;
  if (cache == nullptr) return std::nullopt;
  Holdings holdings;
  holdings.names_tensors = true;
  cache->journal.with_totals([&](const TensorJournal::Totals& totals) {
    const bool at_peak = when == When::peak;
    const uint64_t used = at_peak ? cards[device].pytorch.peak.load() : totals.used;
    holdings.largest = holders_of(totals.tally.shares(used, at_peak));
    holdings.growing = holders_of(totals.tally.growing(totals.tensors_made, when == When::end));
    holdings.used = used;
    if (!at_peak) return;
    holdings.bytes = cache->held_at_peak;
    holdings.cached = saturating_sub(cache->reserved_at_peak, used);
  });
  return holdings;
}

}  // namespace guard
