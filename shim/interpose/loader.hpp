// Calling the dynamic loader on another module's behalf.
#pragma once

namespace guard {

// dlsym, for which RTLD_DEFAULT and RTLD_NEXT mean different things to different callers.
void* look_up_for(const void* caller, void* handle, const char* name);

}  // namespace guard
