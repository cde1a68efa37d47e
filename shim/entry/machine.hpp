// What x86_64.S defines and calls.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "shim/entry/stubs.h"
#include "shim/real/functions.hpp"

namespace guard {

using Dlsym = void* (*)(void* handle, const char* name);
using Registers = std::array<uint64_t, 6>;

// Where a call goes on to; or, with no target, what it returns.
struct Onward {
  void* target;
  int result;
};

inline constexpr char return_instruction = '\xc3';

}  // namespace guard

#pragma GCC visibility push(hidden)
extern "C" {

// Where each export jumps. Null until its first call.
extern std::array<std::atomic<void*>, guard::function_count> guard_linked;
extern char guard_trampolines[GUARD_TRAMPOLINE_COUNT][GUARD_TRAMPOLINE_SIZE];

// `number` is a Function, or the complement of a trampoline's index.
guard::Onward guard_prepare_call(int number, guard::Registers& registers);

guard::Dlsym guard_choose_dlsym(const char* name);
void* guard_call_from(void* handle, const char* name, guard::Dlsym function, const void* ret);
}
#pragma GCC visibility pop

#define GUARD_EXPORT extern "C" [[gnu::visibility("default")]]
