// The calling thread's return addresses.
#pragma once

#include <span>

namespace guard {

// The caller's own come first. It takes no heap, and no lock for a stack that it has seen before.
std::span<void*> unwind(std::span<void*> room);

}  // namespace guard
