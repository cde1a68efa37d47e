// Who is making the call in progress.
#pragma once

#include "policies/judge.hpp"
#include "policies/waits.hpp"
#include "shim/stack/trace.hpp"

namespace guard {

// What the policies need to know about a stack. It is remembered for each stack, because naming the
// frames takes far longer than recognising them again.
struct StackFacts {
  uint64_t site_hash = 0;  // of the site and the user's line together
  Origin origin;
  KindSet suppressed;
  const Framework* worker_framework = nullptr;
  WaitPlace wait_place;
  bool is_for_cache = false;  // an allocation from here fills a framework's cache
  bool is_whole = false;      // the walk reached the thread's start
  bool retries_allocations = false;
  bool asks_for_less = false;
  bool is_provisional = false;  // A temporary failure hid a name, so the facts are not remembered.
};

StackFacts facts_about(Trace& trace);
StackFacts facts_about(const Stack& stack);

// Captures the stack and the scope of the call in progress. A framework's worker thread takes the
// Python frames and the scope of the thread that waits for it.
struct Caller {
  // The constructor is inline, so that the stack walk has one frame fewer to pass.
  [[gnu::always_inline]] Caller() { identify(); }

  Trace trace;
  StackFacts facts;
  Scope scope;

 private:
  void identify();
};

}  // namespace guard
