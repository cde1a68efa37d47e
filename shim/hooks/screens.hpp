// The first look at a call. `passes` is all that an allowed launch or copy runs: if it is true, the
// call goes straight to the driver and its hook never sees it.
#pragma once

#include <tuple>

#include "shim/state/counters.hpp"
#include "shim/state/watch.hpp"

namespace guard::screens {

// What keeps any call from passing.
inline constexpr unsigned preliminaries = watch::first_call | watch::unsettled;

template <unsigned bits>
struct Unless {
  static bool passes(auto... /*arguments*/) { return !watch::any(bits | preliminaries); }
};
using Rare = Unless<watch::always>;
using Memory = Unless<watch::memory>;
using Handles = Unless<watch::deferring>;
using Plain = Unless<0>;

template <Counter counter, unsigned bits = 0>
struct Counted {
  static bool passes(auto... /*arguments*/) {
    const unsigned now = watch::now();
    if ((now & (bits | preliminaries | watch::counting)) == 0) [[likely]] {
      return true;
    }
    return (now & (bits | preliminaries)) == 0 && try_count(counter);
  }
};
using Launch = Counted<Counter::launches>;
using Wait = Counted<Counter::syncs>;
using WaitForContext = Counted<Counter::syncs, watch::deferring>;

// A copy whose name gives its direction, and whose argument at `size_at` is its size.
template <unsigned direction, size_t size_at>
struct Directed {
  static bool passes(auto... arguments) {
    const unsigned now = watch::now();
    if ((now & (direction | preliminaries | watch::counting)) == 0) [[likely]] {
      return true;
    }
    const uint64_t bytes = std::get<size_at>(std::tuple(arguments...));
    const bool is_small = bytes < watch::smallest_transfer.load(std::memory_order_relaxed);
    if ((now & preliminaries) != 0 || ((now & direction) != 0 && !is_small)) return false;
    return (now & watch::counting) == 0 || try_count(Counter::transfers, bytes > 0 ? 1 : 0);
  }
};
using Upload = Directed<watch::uploads, 2>;
using Download = Directed<watch::downloads, 2>;
using ArrayUpload = Directed<watch::uploads, 3>;
using ArrayDownload = Directed<watch::downloads, 3>;

// Copies whose direction takes a closer look.
using Copy = Unless<watch::transfers | watch::counting>;
using DeviceCopy = Unless<watch::peer_copies | watch::counting>;
using PeerCopy = Unless<watch::transfers | watch::counting | watch::deferring>;

}  // namespace guard::screens
