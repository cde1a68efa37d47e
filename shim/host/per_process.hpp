// State that outlives exit handlers and starts afresh in a forked child.
#pragma once

#include <atomic>

namespace guard {

// How many forks lie between this process and the one that loaded the library.
inline std::atomic<unsigned> fork_depth{0};

// The one T of this process. A child gets a new one instead of the parent's, whose locks may have
// been held by threads that the child lacks. None is ever destroyed.
template <typename T>
T& per_process() {
  struct Node {
    unsigned depth;
    Node* parents;  // keeps it reachable for leak checkers
    T value{};
  };
  static std::atomic<Node*> slot{nullptr};

  Node* node = slot.load(std::memory_order_acquire);
  const unsigned depth = fork_depth.load(std::memory_order_relaxed);
  if (node != nullptr && node->depth == depth) [[likely]] {
    return node->value;
  }
  auto* fresh = new Node{depth, node};
  if (slot.compare_exchange_strong(node, fresh, std::memory_order_acq_rel)) return fresh->value;
  delete fresh;
  return node->value;
}

}  // namespace guard
