// Finds the line that makes each traced tensor of one device.
#pragma once

#include "shim/memory/tensor_journal.hpp"

namespace guard {

// Only the thread that holds PyTorch's lock on the device may use this.
class TensorMakers {
 public:
  struct Maker {
    uint64_t stack = 0;  // This is 0 on a thread with no Python frames.
    HolderId holder = no_holder;
    bool is_setting_up = false;
    uint16_t next = 0;  // This is an index of `recent_`.
  };

  static void find_autograd();

  // Call this for every allocation. It completes the entry if that has a weight.
  void note_allocation(uint64_t bytes, TensorJournal::Entry& entry);

 private:
  Maker maker_of(uint64_t stack, int pass);

  // backward() makes the gradient of its loss on the calling thread. If it alone has done so since
  // the last pass began, then its line is the maker of the next pass's tensors.
  int backward_calls_ = 0;
  Maker backward_caller_;
  int pass_ = -1;
  uint16_t latest_ = 0;
  std::optional<Maker> caller_of_pass_;

  // These spare most lookups a lock. A loop makes its tensors in the same order every time, so each
  // stack knows which came after it, and that one is prefetched.
  std::array<Maker, 2048> recent_{};
};

}  // namespace guard
