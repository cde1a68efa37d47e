// Launches and waits.
#pragma once

#include "shim/checks/call.hpp"

namespace guard::hooks {

CUresult launch(Call& call);
CUresult wait(Call& call);

}  // namespace guard::hooks
