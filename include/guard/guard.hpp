// cudaguard's scopes for C++11 and later. See guard.h.
#ifndef GUARD_GUARD_HPP
#define GUARD_GUARD_HPP

#include "guard.h"

namespace guard {

inline bool active() { return guard_active() != 0; }

// Sets this thread's transfer level until the end of the block.
class TransferScope {
 public:
  explicit TransferScope(guard_level level, unsigned directions = GUARD_ALL_DIRECTIONS) {
    guard_push_transfer(directions, level);
  }
  ~TransferScope() { guard_pop(); }
  TransferScope(const TransferScope&) = delete;
  TransferScope& operator=(const TransferScope&) = delete;
};

// Marks this thread's transfers as explicit until the end of the block.
class ExplicitScope {
 public:
  ExplicitScope() { guard_push_explicit(); }
  ~ExplicitScope() { guard_pop(); }
  ExplicitScope(const ExplicitScope&) = delete;
  ExplicitScope& operator=(const ExplicitScope&) = delete;
};

}  // namespace guard

#endif  // GUARD_GUARD_HPP
