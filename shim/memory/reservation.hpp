// Charges an allocation before the driver makes it, so that racing threads cannot exceed the limit.
#pragma once

#include <string_view>
#include <utility>

#include "policies/memory.hpp"
#include "policies/storms.hpp"
#include "shim/activity/budgets.hpp"
#include "shim/activity/storms.hpp"
#include "shim/memory/exhaustion.hpp"
#include "shim/memory/limits.hpp"

namespace guard {

// Bytes that are set aside for one call, and given back unless kept.
class Reservation {
 public:
  Reservation(std::string_view api, int device) : api_(api), device_(device) {}
  ~Reservation() {
    if (bytes_ > 0) refund(device_, bytes_);
  }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  // Checks and charges a request that is not from a pool. Returns false if it is refused.
  bool reserve(uint64_t bytes) {
    note_request(bytes);
    const Limits& limits = limits_on(device_);
    const uint64_t taken = footprint(bytes);
    if (bytes > limits.preallocation || !limits.try_charge(taken, limits.memory)) [[unlikely]] {
      return reserve_slowly(bytes);
    }
    bytes_ += taken;
    return true;
  }

  void note_request(uint64_t bytes) const {
    watch_for_storm({Work::allocation, api_, bytes <= max_tiny_bytes, bytes});
  }

  // Reports a request that is a preallocation. Returns false if it is refused.
  [[nodiscard]] bool check_preallocation(uint64_t requested) const;

  // Ignores the limit. It fails only for a size that overflows, which the driver will reject.
  void resize(uint64_t taken) { resize_within(taken, unlimited); }

  // Reports that `needed` bytes do not fit. Returns true in an audit, where the call goes ahead.
  bool report_over_limit(uint64_t requested, uint64_t needed, std::string_view remark = {}) const;

  void note_granted() const {
    accounts[device_].note_peak();
    settle_retries(Retry::granted, bytes_);
    if (watch::any(watch::budgets)) spend_held_memory(api_);
  }

  // The driver granted the bytes. The caller must refund them when they are freed.
  uint64_t keep() {
    note_granted();
    note_in_use(api_, bytes_);
    return std::exchange(bytes_, 0);
  }

 private:
  bool reserve_slowly(uint64_t bytes);
  bool resize_within(uint64_t bytes, uint64_t limit);

  std::string_view api_;
  int device_;
  uint64_t bytes_ = 0;
};

}  // namespace guard
