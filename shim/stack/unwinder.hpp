// The calling thread's return addresses.
#pragma once

#include <span>
#include <string_view>

namespace guard {

// Loads libunwind, which is twenty times as fast as the fallback, glibc's backtrace. This wipes
// dlerror(), so call it only where the program cannot have one waiting.
void load_unwinder();
std::string_view unwinder_name();

std::span<void*> unwind(std::span<void*> room);

}  // namespace guard
