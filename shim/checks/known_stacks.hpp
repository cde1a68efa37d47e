// What each stack means, worked out once: naming its frames takes a thousand times as long as
// recognising it again.
#pragma once

#include "policies/site.hpp"
#include "policies/suppressions.hpp"
#include "shim/stack/trace.hpp"

namespace guard {

struct StackFacts {
  uint64_t site_hash = 0;
  Origin origin;
  KindSet suppressed;
};

StackFacts facts_about(Trace& trace);

}  // namespace guard
