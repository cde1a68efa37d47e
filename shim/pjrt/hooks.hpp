// This folder holds all the code that guards JAX. XLA calls the driver from its own threads and
// aborts if a call fails there, so JAX is guarded at two higher levels:
//
// - At XLA's plugin interface, PJRT. table.cpp gives the program a copy of the plugin's table of
//   functions with our hooks in it. Those are for uploads and copies (transfers.cpp), compiled
//   functions (executions.cpp), the choice of devices (client.cpp) and the pool (memory.cpp).
// - At the methods of JAX's arrays, for downloads and waits (jax_hooks.py and jax_hooks.cpp).
//
// policies/frameworks/jax.hpp says which frames are JAX's, and words the advice.
#pragma once

#include "shim/pjrt/api.hpp"

namespace guard::pjrt {

// Returns what the program gets for GetPjrtApi. A plugin for another kind of device is left alone.
void* wrap_plugin(void* get_table);

// Keeps the client to GUARD_DEVICES, and gives a pool that our hint makes grow its whole capacity.
Error create_client(CreateClient* arguments);
Error destroy_client(On<Client>* arguments);

// These run on the thread that asks for the transfer, unlike XLA's calls of the driver.
Error buffer_from_host(FromHost* arguments);
Error buffer_to_host(ToHost* arguments);
Error copy_buffer_to_device(Copy<Device>* arguments);
Error copy_buffer_to_memory(Copy<Memory>* arguments);

// Call this from a copy at the driver. The hooks for transfers have already charged XLA's copies to
// the budgets, except those that a compiled function makes while it runs.
bool is_spent_at_pjrt();

}  // namespace guard::pjrt
