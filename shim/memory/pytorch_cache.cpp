#include "shim/memory/pytorch_cache.hpp"

#include "policies/frameworks/pytorch.hpp"
#include "policies/sizes.hpp"
#include "policies/tensors.hpp"
#include "shim/check/whereabouts.hpp"
#include "shim/host/memo.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/reserve.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/memory/holders.hpp"
#include "shim/process/cards.hpp"
#include "shim/report/text.hpp"
#include "shim/stack/python.hpp"
#include "shim/stack/waiting_thread.hpp"

namespace guard {
namespace {

// This is c10::reportMemoryUsageToProfiler. `bytes` is negative for a free.
constexpr std::string_view report_name = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
struct TorchDevice {
  int8_t type;
  int8_t index;
};
using Report = void (*)(void* block, int64_t bytes, size_t used, size_t reserved, TorchDevice);

std::atomic<Report> next_report{nullptr};
std::atomic<int (*)()> backward_pass_number{nullptr};  // It returns -1 outside a backward pass.

struct Maker {
  HolderId holder = no_holder;
  bool is_setting_up = false;
};

// PyTorch holds its own lock on the device while it reports. Ours is for the threads that read.
struct Cache {
  Ledger traced;  // A charge's `owner` says whether the tensor was sampled.
  TensorSampler sampler;
  std::atomic<uint64_t> tensors_made{0};
  std::atomic<uint64_t> held_at_peak{0};
  std::atomic<uint64_t> reserved_at_peak{0};
  uint64_t last_work = 0;  // This is when a traced tensor was last made outside any setting up.
  std::unordered_map<HolderId, uint64_t> turn_of_last_record;
  std::array<std::pair<uint64_t, Maker>, 512> recent_makers{};  // These spare most lookups a lock.
  std::mutex mutex;
  TensorTally tally;
};
using Caches = std::array<std::atomic<Cache*>, max_devices>;

// Autograd's thread has no frames of the user's, so it borrows those of the thread that called
// backward(). That takes system calls, and is done once for each pass.
PythonObject frame_awaiting_backward() {
  const auto waiting = find_threads_waiting_in(frameworks::pytorch.worker_awaited_in);
  return waiting.size() == 1 ? waiting[0].frame : nullptr;
}

uint64_t hash_awaiting_frames(int pass) {
  GUARD_THREAD_LOCAL static int hashed_pass = -1;
  GUARD_THREAD_LOCAL static uint64_t hash = 0;
  if (std::exchange(hashed_pass, pass) != pass) {
    const Undisturbed undisturbed;
    hash = hash_python_frames(frame_awaiting_backward());
  }
  return hash;
}

Maker find_maker(uint64_t stack, int pass) {
  if (stack == 0) {
    const Undisturbed undisturbed;
    return {holder_at(place_of_call(), {})};
  }
  return per_process<Memo<Maker>>().get(stack, [pass] {
    const Undisturbed undisturbed;
    const Stack named{name_python_frames(pass >= 0 ? frame_awaiting_backward() : nullptr), {}};
    return Maker{holder_at(find_or_add_place(named), {}), is_setting_up(named.python)};
  });
}

void note_use(Cache& cache, int device, uint64_t used, uint64_t reserved) {
  CacheUse& use = cards[device].pytorch;
  use.bytes.store(used, std::memory_order_relaxed);
  if (used <= use.peak.load(std::memory_order_relaxed)) return;
  cache.tally.note_peak();
  cache.held_at_peak.store(accounts[device].held(), std::memory_order_relaxed);
  cache.reserved_at_peak.store(reserved, std::memory_order_relaxed);
  use.peak.store(used, std::memory_order_relaxed);
}

// Returns with the cache locked, so that no reader sees the tally and the use disagree.
std::unique_lock<std::mutex> trace(Cache& cache, uint64_t address, Weight weight) {
  const auto number = backward_pass_number.load(std::memory_order_relaxed);
  const int pass = number != nullptr ? number() : -1;
  const uint64_t stack = hash_python_positions() + (pass >= 0 ? hash_awaiting_frames(pass) : 0);
  auto& [known_stack, maker] = cache.recent_makers[stack % cache.recent_makers.size()];
  if (std::exchange(known_stack, stack) != stack || stack == 0) maker = find_maker(stack, pass);
  cache.traced.add({address, weight.bytes, weight.is_sampled ? 1U : 0U, 0, maker.holder});

  std::unique_lock lock(cache.mutex);
  if (!maker.is_setting_up) cache.last_work = cache.tensors_made;
  if (!cache.tally.add(maker.holder, weight)) return lock;
  // One stack makes all the gradients of a backward pass, or all the weights of a model. Such a run
  // of tensors counts as one call.
  const uint64_t turn = pass >= 0 ? ~static_cast<uint64_t>(pass) : cache.last_work;
  if (std::exchange(cache.turn_of_last_record[maker.holder], turn) != turn) {
    const uint64_t modules = hash_python_callables({"_wrapped_call_impl"});
    cache.tally.note_record(maker.holder, mix(stack + maker.holder, modules), cache.tensors_made);
  }
  return lock;
}

void note_block(uint64_t address, int64_t bytes, uint64_t used, uint64_t reserved, int device) {
  auto& slot = per_process<Caches>()[device];
  if (slot.load(std::memory_order_relaxed) == nullptr) slot = new Cache;
  Cache& cache = *slot.load(std::memory_order_relaxed);
  std::unique_lock<std::mutex> lock;
  if (bytes > 0) {
    cache.tensors_made.store(cache.tensors_made + 1, std::memory_order_relaxed);
    const Weight weight = cache.sampler.weigh(bytes, cards[device].pytorch.peak);
    if (weight.bytes > 0 && !is_short_of_memory()) lock = trace(cache, address, weight);
  } else if (const auto charge = cache.traced.take(address)) {
    lock = std::unique_lock(cache.mutex);
    cache.tally.remove(charge->holder, {charge->bytes, charge->owner != 0});
  }
  note_use(cache, device, used, reserved);
}

void report(void* block, int64_t bytes, size_t used, size_t reserved, TorchDevice device) {
  // A child that is forked after CUDA has started still frees its copies of the parent's tensors.
  if (is_tracked(device.index) && accounts[device.index].peak() > 0) {
    note_block(reinterpret_cast<uintptr_t>(block), bytes, used, reserved, device.index);
  }
  next_report.load(std::memory_order_relaxed)(block, bytes, used, reserved, device);
}

template <typename Function>
Function first_definition(std::string_view name) {
  const auto module = find_module([name](const Module& one) { return one.find(name); });
  return module ? reinterpret_cast<Function>(module->find(name)) : nullptr;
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
  static bool is_replaced = false;
  static std::atomic<bool> has_tried{false};
  if (has_tried.exchange(true)) return;
  backward_pass_number = first_definition<int (*)()>(frameworks::pytorch.worker_job_symbol);
  next_report = first_definition<Report>(report_name);
  const auto allocator =
      find_module([](const Module& module) { return module.soname() == pytorchs_allocator; });
  if (allocator && next_report != nullptr) {
    is_replaced = allocator->rebind(report_name, reinterpret_cast<void*>(report)) != nullptr;
  }
  if (!is_replaced) {
    warn(
        "this version of PyTorch does not report its tensors, so the holders of its memory are "
        "the lines that grew its cache");
  }
}

std::optional<Holdings> pytorchs_tensors(int device, When when) {
  Cache* cache = per_process<Caches>()[device];
  if (cache == nullptr) return std::nullopt;
  const CacheUse& use = cards[device].pytorch;
  Holdings holdings;
  const std::lock_guard lock(cache->mutex);
  const uint64_t used = when == When::peak ? use.peak : use.bytes;
  holdings.largest = holders_of(cache->tally.shares(used, when == When::peak));
  holdings.growing = holders_of(cache->tally.growing(cache->tensors_made, when == When::end));
  holdings.used = used;
  holdings.names_tensors = true;
  if (when == When::peak) {
    holdings.bytes = cache->held_at_peak;
    holdings.cached = saturating_sub(cache->reserved_at_peak, used);
  }
  return holdings;
}

}  // namespace guard
