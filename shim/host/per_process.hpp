// State that outlives exit handlers and starts afresh in a forked child.
#pragma once

#include <atomic>

namespace guard {

// How many forks lie between this process and the one that loaded the library.
inline std::atomic<unsigned> fork_depth{0};

template <typename T>
struct ProcessNode {
  unsigned depth;
  ProcessNode* parents;  // keeps the parent's value reachable for leak checkers
  T value{};

  static inline std::atomic<ProcessNode*> newest{nullptr};

  [[gnu::noinline]] static T& succeed(ProcessNode* node) {
    auto* fresh = new ProcessNode{fork_depth.load(), node};
    if (newest.compare_exchange_strong(node, fresh, std::memory_order_acq_rel)) return fresh->value;
    delete fresh;
    return node->value;
  }
};

// Returns this process's singleton T. A child gets a new one instead of the parent's, whose locks
// may have been held by threads that the child lacks. None is ever destroyed.
template <typename T>
[[gnu::always_inline]] inline T& per_process() {
  auto* node = ProcessNode<T>::newest.load(std::memory_order_acquire);
  if (node != nullptr && node->depth == fork_depth.load(std::memory_order_relaxed)) [[likely]] {
    return node->value;
  }
  return ProcessNode<T>::succeed(node);
}

}  // namespace guard
