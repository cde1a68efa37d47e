// Handing out a plugin's table with our hooks in it.
#pragma once

namespace guard::hooks {

// What the program gets for GetPjrtApi. A plugin for another kind of device is left alone.
void* wrap_plugin(void* get_table);

// Says which settings JAX's own guard ignores, if the thread's scope makes that guard refuse.
void warn_of_settings_lost_on_jax();

}  // namespace guard::hooks
