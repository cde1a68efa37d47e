#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

namespace guard {

// Remembers answers by a hash of their question, and starts afresh when it is full.
template <typename Value>
class Memo {
 public:
  // `compute` runs without the lock: naming frames takes the loader's, whose holder may want ours.
  template <typename Compute>
  Value get(uint64_t hash, Compute compute) {
    std::unique_lock lock(mutex_);
    if (const auto found = values_.find(hash); found != values_.end()) return found->second;
    lock.unlock();
    const Value value = compute();
    lock.lock();
    if (values_.size() >= most) values_.clear();
    return values_[hash] = value;
  }

 private:
  static constexpr size_t most = 16384;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Value> values_;
};

}  // namespace guard
