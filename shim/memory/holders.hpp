// Each allocation and tensor is marked with a small number that stands for the line that made it.
#pragma once

#include "shim/memory/ledger.hpp"
#include "shim/report/places.hpp"

namespace guard {

// This returns `no_holder` if `place` is null, or if the process has too many holders.
HolderId holder_at(const NamedLine* place, std::string_view library);

// The result's `bytes` is 0.
Holder holder_with(HolderId id);

}  // namespace guard
