// Running a compiled function. A host callback or a loop's condition makes that call wait for the
// device. XLA aborts if such a wait fails, so a refusal comes when the whole call has completed.
#pragma once

#include "policies/operation.hpp"
#include "shim/check/call.hpp"
#include "shim/pjrt/api.hpp"

namespace guard::pjrt {

// Returns true if the result of the newest call is known not to be ready yet.
bool is_executing();

// This is the buffer whose download the thread's latest wait began, if any. It is therefore ready.
GUARD_THREAD_LOCAL inline Buffer just_downloaded = nullptr;

// This is set if jax_hooks.py does not fit this version of JAX.
inline std::atomic<bool> has_unfit_jax{false};

// Warns of that once, if a policy or a scope needs the hooks.
void warn_if_unfit();

// Sees each wait at the driver first. If the wait is XLA's, this deals with it and returns true.
bool take_over_wait(Operation wait, int64_t began_ns, CUstream stream);

Error execute(Execute* arguments);
Error destroy_loaded_executable(On<LoadedExecutable>* arguments);
Error destroy_buffer(On<Buffer>* arguments);

}  // namespace guard::pjrt
