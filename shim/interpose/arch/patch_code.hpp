// Machine code that the simulator writes over the start of a function.
#pragma once

#include <cstdint>
#include <string>

namespace guard::arch {

inline std::string bytes_of(const void* address) {
  return {reinterpret_cast<const char*>(&address), sizeof address};
}

#if defined(__x86_64__)

// A function that starts on such a boundary is padded to the next.
inline constexpr size_t function_alignment = 16;

// movabs $target, %r11; jmp *%r11. No call passes an argument in that register.
inline std::string code_that_jumps(const void* target) {
  return "\x49\xbb" + bytes_of(target) + "\x41\xff\xe3";
}

// movabs $target, %r11; push %rax, to align the stack; call *%r11; pop %rcx; ret
inline std::string code_that_calls(const void* target) {
  return "\x49\xbb" + bytes_of(target) + "\x50\x41\xff\xd3\x59\xc3";
}

#else

inline constexpr size_t function_alignment = 4;

inline std::string code_before(const void* target, std::initializer_list<uint32_t> instructions) {
  return std::string(reinterpret_cast<const char*>(std::data(instructions)),
                     4 * instructions.size()) +
         bytes_of(target);
}

// ldr x16, target; br x16
inline std::string code_that_jumps(const void* target) {
  return code_before(target, {0x58000050, 0xd61f0200});
}

// stp x29, x30, [sp, #-16]!; ldr x16, target; blr x16; ldp x29, x30, [sp], #16; ret
inline std::string code_that_calls(const void* target) {
  return code_before(target, {0xa9bf7bfd, 0x58000090, 0xd63f0200, 0xa8c17bfd, 0xd65f03c0});
}

#endif

}  // namespace guard::arch
