// What differs between the machines. It includes nothing else of ours, so any folder may use it.
#pragma once

#include <cstdint>

namespace guard::arch {

// Instructions in another module that, when a function returns to them, return on to us.
struct Landing {
  const void* address = nullptr;
  uint32_t frame_size = 0;  // the bytes that they take off the stack
  uint32_t is_signed = 0;   // they check the signature of their return address
};

}  // namespace guard::arch

#if defined(__x86_64__)
#include "shim/interpose/arch/x86_64_facts.hpp"
#else
#include "shim/interpose/arch/aarch64_facts.hpp"
#endif
