// cudaguard's scopes and budgets for C++11 and later. See guard.h.
#ifndef GUARD_GUARD_HPP
#define GUARD_GUARD_HPP

#include <cstdio>
#include <cstdlib>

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

// Sets this thread's level for waits until the end of the block.
class SyncScope {
 public:
  explicit SyncScope(guard_level level) { guard_push_sync(level); }
  ~SyncScope() { guard_pop(); }
  SyncScope(const SyncScope&) = delete;
  SyncScope& operator=(const SyncScope&) = delete;
};

// Counts what the process does until the end of the block. Passing a limit fails the process.
// Without the library nothing could be counted, so the end of the block ends the process.
class Budget {
 public:
  Budget() : budget_(guard_budget_begin()) {}
  Budget(guard_measure measure, unsigned long most) : Budget() { limit(measure, most); }
  ~Budget() {
    if (budget_ == nullptr) {
      std::fputs("guard::Budget counted nothing; start with `cudaguard run -- ...`\n", stderr);
      std::exit(EXIT_FAILURE);
    }
    guard_budget_end(budget_);
  }
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  Budget& limit(guard_measure measure, unsigned long most) {
    guard_budget_limit(budget_, measure, most);
    return *this;
  }

  unsigned long used(guard_measure measure) const { return guard_budget_used(budget_, measure); }

 private:
  guard_budget* budget_;
};

}  // namespace guard

#endif  // GUARD_GUARD_HPP
