// Who holds the memory. Each allocation is marked with its holder, and the marks are added up only
// when memory runs out.
#pragma once

#include "policies/storms.hpp"
#include "shim/check/call.hpp"
#include "shim/memory/ledger.hpp"
#include "shim/report/places.hpp"

namespace guard {

// Sets `smallest_with_holder` from the settings, when the library loads.
void watch_holders();
inline uint64_t smallest_with_holder = UINT64_MAX;

HolderId find_holder(const Call& call);

// For an allocation that has succeeded.
inline HolderId holder_of(const Call& call) {
  return call.request().value_or(Call::Request{}).bytes >= smallest_with_holder ? find_holder(call)
                                                                                : no_holder;
}

// With no bytes.
Holder holder_with(HolderId id);

}  // namespace guard
