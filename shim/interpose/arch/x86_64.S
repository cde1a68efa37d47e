/* The jumps that must leave a caller's arguments, stack and return address exactly as they are.
 * machine.hpp declares what is shared with C++. */
#include "shim/interpose/arch/assembly.inc"
#include "shim/interpose/arch/machine.hpp"

.macro jump_to_detour number
        mov     $\number, %r11d
        jmp     detour
.endm

.macro jump_to_linked index
        mov     guard_linked + 8 * \index(%rip), %r11
        test    %r11, %r11
        jz      1f
        jmp     *%r11
1:      jump_to_detour \index
.endm

.macro jump_with_major function, major
        mov     $\major, %r9d
        jmp     \function
.endm

#include "shim/interpose/arch/exports.inc"

/* Asks guard_prepare_call(number, registers) where to go, then jumps there with the registers as it
 * left them. With nowhere to go, returns its result. */
        .p2align 4
detour: .cfi_startproc
        sub     $184, %rsp
        .cfi_adjust_cfa_offset 184
        mov     %rdi, 0(%rsp)
        mov     %rsi, 8(%rsp)
        mov     %rdx, 16(%rsp)
        mov     %rcx, 24(%rsp)
        mov     %r8, 32(%rsp)
        mov     %r9, 40(%rsp)
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7
        movups  %xmm\n, 48 + 16 * \n(%rsp)
        .endr
        mov     %rax, 176(%rsp)
        mov     %r11d, %edi
        mov     %rsp, %rsi
        call    guard_prepare_call
        mov     %rax, %r11
        mov     %edx, %r10d
        mov     0(%rsp), %rdi
        mov     8(%rsp), %rsi
        mov     16(%rsp), %rdx
        mov     24(%rsp), %rcx
        mov     32(%rsp), %r8
        mov     40(%rsp), %r9
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7
        movups  48 + 16 * \n(%rsp), %xmm\n
        .endr
        mov     176(%rsp), %rax
        add     $184, %rsp
        .cfi_adjust_cfa_offset -184
        test    %r11, %r11
        jz      1f
        jmp     *%r11
1:      mov     %r10d, %eax
        ret
        .cfi_endproc

/* These answer for whoever their return address belongs to, so every way out is a jump. */
.irp name, dlsym, dlopen, dlmopen
BEGIN(\name)
        .irp    register, rdi, rsi, rdx
        push    %\register
        .cfi_adjust_cfa_offset 8
        .endr
        call    guard_choose_\name
        .irp    register, rdx, rsi, rdi
        pop     %\register
        .cfi_adjust_cfa_offset -8
        .endr
        jmp     *%rax
END(\name)
.endr

/* The same for the hook of own_names.cpp. A sanitized build cannot run before its sanitizer has
 * started, so it does without. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
BEGIN(__gmon_start__)
        mov     (%rsp), %rdi
        push    %rdi
        .cfi_adjust_cfa_offset 8
        call    guard_choose_gmon_start
        pop     %rdi
        .cfi_adjust_cfa_offset -8
        jmp     *%rax
END(__gmon_start__)
#endif

/* guard_call_from(first, second, function, landing): calls function(first, second) with the
 * landing, a return instruction in another module, as its return address. */
        .hidden guard_call_from
BEGIN(guard_call_from)
        lea     1f(%rip), %rax
        push    %rax
        .cfi_adjust_cfa_offset 8
        push    %rcx
        .cfi_adjust_cfa_offset 8
        jmp     *%rdx
        .cfi_adjust_cfa_offset -16
1:      ret
END(guard_call_from)

        NOTES
