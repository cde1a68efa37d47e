// How many bytes the process holds on each device.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "policies/devices.hpp"

namespace guard {

inline constexpr uint64_t unlimited = UINT64_MAX;

class alignas(64) Account {
 public:
  // Adds `bytes` unless that would exceed `limit`.
  bool try_charge(uint64_t bytes, uint64_t limit) {
    uint64_t before = held();
    do {
      if (bytes > limit || before > limit - bytes) return false;
    } while (!held_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
    return true;
  }

  void refund(uint64_t bytes) { held_.fetch_sub(bytes, std::memory_order_relaxed); }

  // Called once the driver has granted what was charged.
  void note_peak() {
    const uint64_t now = held();
    uint64_t before = peak();
    while (now > before && !peak_.compare_exchange_weak(before, now, std::memory_order_relaxed)) {
    }
  }

  [[nodiscard]] uint64_t held() const { return held_.load(std::memory_order_relaxed); }
  [[nodiscard]] uint64_t peak() const { return peak_.load(std::memory_order_relaxed); }

  void reset_in_child() { held_ = peak_ = 0; }

 private:
  std::atomic<uint64_t> held_{0};
  std::atomic<uint64_t> peak_{0};
};

constinit inline std::array<Account, max_devices> accounts{};
constinit inline Account pinned_account;  // of the host

inline uint64_t held_on_all_devices() {
  uint64_t bytes = 0;
  for (const Account& account : accounts) bytes += account.held();
  return bytes;
}

}  // namespace guard
