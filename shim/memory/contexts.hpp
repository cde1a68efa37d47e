// Which life of which context owns an allocation.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include "shim/memory/ledger.hpp"
#include "shim/process/devices.hpp"

namespace guard {

// Goes up whenever an answer of `Owners` may have changed.
inline std::atomic<unsigned> owners_epoch{1};

class Owners {
 public:
  Owners() {
    for (Owner& owner : primary_) owner = ++last_;
  }

  // A context that the program did not create is the primary one, or a green part of it.
  Owner of(const void* context, int device) {
    const std::lock_guard lock(mutex_);
    const auto found = created_.find(context);
    return found != created_.end() ? found->second : primary_[device];
  }

  void add(const void* context) {
    const std::lock_guard lock(mutex_);
    created_[context] = ++last_;
    ++owners_epoch;
  }

  std::optional<Owner> of_created(const void* context) {
    const std::lock_guard lock(mutex_);
    const auto found = created_.find(context);
    return found != created_.end() ? std::optional(found->second) : std::nullopt;
  }

  void end_created(Owner owner) {
    const std::lock_guard lock(mutex_);
    std::erase_if(created_, [owner](const auto& entry) { return entry.second == owner; });
    ++owners_epoch;
  }

  void note_retain(int device) {
    const std::lock_guard lock(mutex_);
    ++retains_[device];
  }

  uint64_t retains(int device) {
    const std::lock_guard lock(mutex_);
    return retains_[device];
  }

  // The owner that has ended. Empty if the context has been retained since `retains` was read, as
  // its owner may then hold memory of its next life.
  std::optional<Owner> end_primary(int device, uint64_t retains) {
    const std::lock_guard lock(mutex_);
    if (retains != retains_[device]) return std::nullopt;
    ++owners_epoch;
    return std::exchange(primary_[device], ++last_);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, Owner> created_;
  std::array<Owner, most_devices> primary_{};
  std::array<uint64_t, most_devices> retains_{};  // ever made, not outstanding
  Owner last_ = 0;
};

}  // namespace guard
