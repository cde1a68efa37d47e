#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

namespace guard {

// Remembers answers by a hash of their question. Once it holds `capacity` of them, each new answer
// replaces an arbitrary old one, so a program with a few too many questions slows down gradually.
template <typename Value, size_t capacity = 65536>
class Memo {
 public:
  template <typename Compute>
  Value get(uint64_t hash, Compute compute) {
    return get(hash, compute, [](const Value& /*value*/) { return true; });
  }

  // An answer that `is_lasting` rejects is computed again the next time. `compute` runs without the
  // lock, because naming frames takes the loader's lock, whose holder may be waiting for ours.
  template <typename Compute, typename IsLasting>
  Value get(uint64_t hash, Compute compute, IsLasting is_lasting) {
    std::unique_lock lock(mutex_);
    if (const auto found = values_.find(hash); found != values_.end()) return found->second;
    lock.unlock();
    Value value = compute();
    if (!is_lasting(value)) return value;
    lock.lock();
    if (values_.size() >= capacity) forget_one();
    return values_[hash] = value;
  }

 private:
  // The buckets take turns, so no two questions can keep replacing each other.
  void forget_one() {
    do {
      bucket_ = (bucket_ + 1) % values_.bucket_count();
    } while (values_.bucket_size(bucket_) == 0);
    const uint64_t hash = values_.begin(bucket_)->first;
    values_.erase(hash);
  }

  std::mutex mutex_;
  std::unordered_map<uint64_t, Value> values_;
  size_t bucket_ = 0;
};

}  // namespace guard
