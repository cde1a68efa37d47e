// How long the process has held a card without using it.
#pragma once

#include <algorithm>
#include <utility>

#include "shim/process/cards.hpp"

namespace guard {

// The background thread calls `update`. A signal handler may read the figures.
class Idleness {
 public:
  // `work` is the number of launches and copies so far.
  void update(int64_t now_ms, uint64_t work, bool is_waiting, int64_t interval_ms) {
    const uint64_t held = held_on_all_devices();
    const bool has_card = held > 0 || std::ranges::any_of(cards, &Card::has_context);
    if (work != work_ || is_waiting || !has_card || busy_ms_ == 0) {
      work_ = work;
      busy_ms_ = now_ms;
      pending_mib_ms_ = 0;
    } else {
      pending_mib_ms_ += (held >> 20) * (now_ms - updated_ms_);
    }
    updated_ms_ = now_ms;
    // A pause counts only once it has lasted two intervals, and then from its start.
    const bool is_idle = now_ms - busy_ms_ >= 2 * interval_ms;
    if (is_idle) mib_ms += std::exchange(pending_mib_ms_, 0);
    idle_ms = is_idle ? now_ms - busy_ms_ : 0;
  }

  std::atomic<int64_t> idle_ms{0};  // This is 0 unless the process is idle now.
  std::atomic<uint64_t> mib_ms{0};  // This adds up the memory held in all idle stretches.

 private:
  uint64_t work_ = 0;
  int64_t busy_ms_ = 0;
  int64_t updated_ms_ = 0;
  uint64_t pending_mib_ms_ = 0;
};

}  // namespace guard
