/* The sizes that x86_64.S and the C++ beside it must agree on. */
#pragma once

#define GUARD_TRAMPOLINE_COUNT 2048
#define GUARD_TRAMPOLINE_SIZE 16
