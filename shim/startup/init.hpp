// Starting the driver.
#pragma once

#include "shim/check/call.hpp"

namespace guard::hooks {

CUresult initialise(Call& call, unsigned flags);
CUresult count_devices(Call& call, int* count);
CUresult open_private_table(Call& call);

// For calls that need no more than their screen does, or that may be the process's first.
CUresult pass_on(Call& call);

}  // namespace guard::hooks
