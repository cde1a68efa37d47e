// Tracks which context owns an allocation, so that destroying the context refunds it.
#pragma once

#include <unordered_map>
#include <utility>

#include "policies/devices.hpp"
#include "shim/host/locked.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"

namespace guard {

// Identifies one context from creation to destruction. A handle cannot, as the driver reuses them.
using ContextGeneration = uint32_t;

// This is incremented whenever an answer of `ContextGenerations` may have changed.
inline std::atomic<unsigned> generations_epoch{1};

// Use this through `Locked`.
class ContextGenerations {
 public:
  ContextGenerations() {
    for (ContextGeneration& generation : primary_) generation = ++last_;
  }

  // A context that the program did not create is the primary one, or a green context within it.
  ContextGeneration of(const void* context, int device) {
    const auto found = created_.find(context);
    return found != created_.end() ? found->second : primary_[device];
  }

  void add(const void* context) {
    created_[context] = ++last_;
    ++generations_epoch;
  }

  std::optional<ContextGeneration> of_created(const void* context) {
    const auto found = created_.find(context);
    return found != created_.end() ? std::optional(found->second) : std::nullopt;
  }

  void end_created(ContextGeneration generation) {
    std::erase_if(created_, [generation](const auto& entry) { return entry.second == generation; });
    ++generations_epoch;
  }

  void note_retain(int device) { ++retains_[device]; }

  uint64_t retains(int device) { return retains_[device]; }

  // Starts a new generation and returns the old one. Returns nothing if another thread has retained
  // the context since `retains` was read, because its new allocations carry the old generation.
  std::optional<ContextGeneration> end_primary(int device, uint64_t retains) {
    if (retains != retains_[device]) return std::nullopt;
    ++generations_epoch;
    return std::exchange(primary_[device], ++last_);
  }

 private:
  std::unordered_map<const void*, ContextGeneration> created_;
  std::array<ContextGeneration, max_devices> primary_{};
  std::array<uint64_t, max_devices> retains_{};  // ever made, not outstanding
  ContextGeneration last_ = 0;
};

// The thread's current context.
struct ContextInfo {
  int device;
  ContextGeneration generation;
};

struct CachedContextInfo {
  CUcontext context = nullptr;
  unsigned epoch = 0;
  ContextInfo info{};
};
GUARD_THREAD_LOCAL inline CachedContextInfo last_context;

[[gnu::noinline]] inline std::optional<ContextInfo> find_context_info(CUcontext context) {
  if (watch::any(watch::context_pending)) {
    return ContextInfo{watch::pending_device,
                       Locked<ContextGenerations>()->of(nullptr, watch::pending_device)};
  }
  if (context == nullptr) return std::nullopt;
  const unsigned epoch = generations_epoch.load(std::memory_order_acquire);
  const auto device = driver::current_device();
  if (!device || !is_tracked(*device)) return std::nullopt;
  last_context = {context, epoch, {*device, Locked<ContextGenerations>()->of(context, *device)}};
  return last_context.info;
}

// Returns nothing if the thread has no usable context. The real call then gives the driver's error.
inline std::optional<ContextInfo> current_context_info() {
  CUcontext context = driver::current_context();
  const bool is_cached = context == last_context.context && !watch::any(watch::context_pending) &&
                         generations_epoch.load(std::memory_order_acquire) == last_context.epoch;
  return is_cached ? last_context.info : find_context_info(context);
}

}  // namespace guard
