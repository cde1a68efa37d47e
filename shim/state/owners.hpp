// Which life of which context owns an allocation.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "shim/state/devices.hpp"
#include "shim/state/ledger.hpp"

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

  // Does nothing if another thread got there first.
  void end(Owner owner) {
    const std::lock_guard lock(mutex_);
    std::erase_if(created_, [owner](const auto& entry) { return entry.second == owner; });
    for (Owner& primary : primary_) {
      if (primary == owner) primary = ++last_;
    }
    ++owners_epoch;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, Owner> created_;
  std::array<Owner, most_devices> primary_{};
  Owner last_ = 0;
};

}  // namespace guard
