// XLA's transfers, on the thread that asks for them.
#pragma once

#include "shim/pjrt/api.hpp"

namespace guard::hooks {

pjrt::Error buffer_from_host(pjrt::FromHost* arguments);
pjrt::Error buffer_to_host(pjrt::ToHost* arguments);
pjrt::Error copy_buffer_to_device(pjrt::Copy<pjrt::Device>* arguments);
pjrt::Error copy_buffer_to_memory(pjrt::Copy<pjrt::Memory>* arguments);

}  // namespace guard::hooks
