// XLA's transfers, seen at its PJRT plugin interface: the program gets a copy of the plugin's table
// of functions, with our hooks in it.
#pragma once

#include "shim/pjrt/api.hpp"

namespace guard::hooks {

// What the program gets for GetPjrtApi. A plugin for another kind of device is left alone.
void* wrap_plugin(void* get_table);

// Says which settings JAX's own guard ignores, if the thread's scope makes that guard refuse.
void warn_of_settings_lost_on_jax();

// These run on the thread that asks for the transfer, unlike XLA's calls of the driver.
pjrt::Error buffer_from_host(pjrt::FromHost* arguments);
pjrt::Error buffer_to_host(pjrt::ToHost* arguments);
pjrt::Error copy_buffer_to_device(pjrt::Copy<pjrt::Device>* arguments);
pjrt::Error copy_buffer_to_memory(pjrt::Copy<pjrt::Memory>* arguments);

// The error for a refused transfer. A newer plugin's errors carry a table of functions, so it has
// to make one for us. For an older plugin it is a sentinel that the three hooks below recognise.
pjrt::Error refusal();

void destroy_error(pjrt::Question<pjrt::Error, int>* arguments);
void get_error_message(pjrt::Question<pjrt::Error, pjrt::List<char>>* arguments);
pjrt::Error get_error_code(pjrt::Question<pjrt::Error, int>* arguments);

}  // namespace guard::hooks
