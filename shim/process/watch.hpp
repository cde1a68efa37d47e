// One word that says which calls need a closer look. It is all that an allowed call reads.
#pragma once

#include <atomic>
#include <cstdint>

#include "policies/operation.hpp"
#include "shim/host/thread_local.hpp"

namespace guard::watch {

enum : unsigned {
  // One for each Direction, in its order.
  uploads = 1 << 0,
  peer_copies = 1 << 1,
  downloads = 1 << 2,
  transfers = uploads | peer_copies | downloads,

  always = 1 << 3,
  first_call = 1 << 4,  // the process has yet to make one
  counting = 1 << 5,    // someone will read the counters
  memory = 1 << 6,      // the ledger is kept
  deferring = 1 << 7,   // the program may hold a placeholder for a context
  unsettled = 1 << 8,   // this thread's current context is one that the driver has yet to see
  recording = 1 << 9,   // a block of the program wants the site of all work

  size_asked = 1 << 10,  // no launch, copy or fill has followed the last query of the free size
  pools = 1 << 11,       // some pool is charged, which a wait may shrink
  graphs = 1 << 12,      // some instantiated graph allocates or transfers

  lent_scopes = 1 << 13,  // a Python thread is in a scope, which its workers must obey too

  waits = 1 << 14,    // waits are timed, hidden ones too
  storms = 1 << 15,   // tiny calls are sampled
  budgets = 1 << 16,  // one is open

  start_owed = 1 << 17,   // cuInit was answered, but the driver has not been started
  forked = 1 << 18,       // a parent started the driver, and nobody has said so yet
  device_owed = 1 << 19,  // this thread's cudaSetDevice was answered, but not made
  driver_unready = start_owed | forked | device_owed,

  work = recording | size_asked,  // what makes any work on a GPU worth noting
};

constexpr unsigned bit_for(Direction direction) { return 1U << static_cast<unsigned>(direction); }

inline std::atomic<unsigned> in_process{0};

// Copies below this size pass, whatever their direction.
inline std::atomic<uint64_t> smallest_transfer{0};

// Calls until this thread's next sample for storms.
GUARD_THREAD_LOCAL inline int until_sample = 0;

// How one thread differs from the process.
struct Exceptions {
  unsigned raised = 0;
  unsigned heeded = ~0U;
};
GUARD_THREAD_LOCAL inline Exceptions in_thread;

inline unsigned now() {
  return (in_process.load(std::memory_order_acquire) | in_thread.raised) & in_thread.heeded;
}

inline bool any(unsigned bits) { return (now() & bits) != 0; }

inline void set(unsigned bits, bool on) { on ? in_process |= bits : in_process &= ~bits; }

// Lets this thread's calls straight through until the end of the block.
class Pause {
 public:
  Pause() { in_thread.heeded = 0; }
  ~Pause() { in_thread.heeded = heeded_; }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

 private:
  unsigned heeded_ = in_thread.heeded;
};

}  // namespace guard::watch
