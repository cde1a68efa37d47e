// The allocations and frees of one device's cache, written down at once and added up later.
//
// Between two allocations, PyTorch runs enough code to push our tables out of the processor's
// caches. Adding up many entries at a time lets it fetch their parts of the tables in advance.
#pragma once

#include <mutex>

#include "policies/tensors.hpp"
#include "shim/memory/ledger.hpp"

namespace guard {

class TensorJournal {
 public:
  struct Entry {
    uint64_t address = 0;
    uint64_t used = 0;  // This is what the cache has handed out after the allocation or free.
    bool is_free = false;

    // The rest describes a traced allocation. Any other has no weight.
    bool is_setting_up = false;
    HolderId holder = no_holder;
    int backward_pass = -1;
    Weight weight{};
    uint64_t call = 0;  // This identifies the stack and the objects that are being called.
  };

  struct Totals {
    TensorTally tally;
    uint64_t used = 0;
    uint64_t tensors_made = 0;
  };

  // Only one thread may write at a time, which PyTorch's lock on the device ensures.
  Entry& begin_entry(uint64_t address, uint64_t used, bool is_free) {
    Entry& entry = entries_[written_.load(std::memory_order_relaxed) % entries_.size()];
    return *new (&entry) Entry{.address = address, .used = used, .is_free = is_free};
  }

  void end_entry() {
    const size_t count = written_.load(std::memory_order_relaxed) + 1;
    written_.store(count, std::memory_order_release);
    __builtin_prefetch(&entries_[(count + 2) % entries_.size()], 1);
    if (count % entries_.size() == 0) make_room();
  }

  // Calls `use` with the totals of all that has been written. Any thread may call this.
  void with_totals(auto use) {
    const std::lock_guard lock(mutex_);
    add_up(written_.load(std::memory_order_acquire));
    use(totals_);
  }

 private:
  void make_room();
  void add_up(size_t end);
  void add_allocation(const Entry& entry);

  std::atomic<size_t> written_{0};
  std::array<Entry, 256> entries_{};

  ChargeTable traced_;  // A charge's `owner` says whether the tensor was sampled.
  std::mutex mutex_;
  Totals totals_;
  size_t added_ = 0;
  uint64_t last_work_ = 0;  // This is when a traced tensor was last made outside any setting up.
  std::unordered_map<HolderId, uint64_t> turn_of_last_record_;
};

}  // namespace guard
