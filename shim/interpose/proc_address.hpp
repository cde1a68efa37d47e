// Both versions of cuGetProcAddress.
#pragma once

#include "shim/check/call.hpp"

namespace guard::hooks {

CUresult find_function(Call& call, const char* name, void** function, int version,
                       cuuint64_t flags);

}  // namespace guard::hooks
