#pragma once

#include <cstdint>

// The bytes that this process holds on a card. The driver exports it for NVML.
extern "C" [[gnu::visibility("default")]] uint64_t cudasim_held(int index);
