// State of the process that only one thread may use at a time.
#pragma once

#include <mutex>

#include "shim/host/per_process.hpp"

namespace guard {

// Points to this process's singleton T, and holds its lock until the end of the block, or for a
// temporary, of the statement. All who name the same T share it, so T should be the module's own.
template <typename T>
class Locked {
 public:
  T& operator*() const { return state_.value; }
  T* operator->() const { return &state_.value; }

  void unlock() { lock_.unlock(); }
  void lock() { lock_.lock(); }

 private:
  struct State {
    std::mutex mutex;
    T value;
  };
  State& state_ = per_process<State>();
  std::unique_lock<std::mutex> lock_{state_.mutex};
};

}  // namespace guard
