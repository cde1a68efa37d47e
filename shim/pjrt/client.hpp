// Starting and ending XLA's client, which makes a context and a pool on each of its devices.
#pragma once

#include "shim/pjrt/api.hpp"

namespace guard::hooks {

// Keeps the client to GUARD_DEVICES, and gives a pool that our hint makes grow its whole capacity.
pjrt::Error create_client(pjrt::CreateClient* arguments);
pjrt::Error destroy_client(pjrt::On<pjrt::Client>* arguments);

}  // namespace guard::hooks
