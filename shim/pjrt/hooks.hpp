// XLA's transfers, seen at its PJRT plugin interface: the program gets a copy of the plugin's table
// of functions, with our hooks in it.
#pragma once

#include "shim/pjrt/api.hpp"

namespace guard::hooks {

// What the program gets for GetPjrtApi. A plugin for another kind of device is left alone.
void* wrap_plugin(void* get_table);

// These run on the thread that asks for the transfer, unlike XLA's calls of the driver.
pjrt::Error buffer_from_host(pjrt::FromHost* arguments);
pjrt::Error buffer_to_host(pjrt::ToHost* arguments);
pjrt::Error copy_buffer_to_device(pjrt::Copy<pjrt::Device>* arguments);
pjrt::Error copy_buffer_to_memory(pjrt::Copy<pjrt::Memory>* arguments);

}  // namespace guard::hooks
