/* The same as x86_64.S, whose comments say what each part is for. An indirect jump goes through
 * x16, which a function's `bti c` accepts. w17 holds the number for `detour`. */
#include "shim/interpose/arch/assembly.inc"
#include "shim/interpose/arch/machine.hpp"

.macro enter size
        paciasp
        .cfi_negate_ra_state
        stp     x29, x30, [sp, #-\size]!
        .cfi_def_cfa_offset \size
        .cfi_offset x29, -\size
        .cfi_offset x30, 8 - \size
        mov     x29, sp
.endm

.macro leave size
        ldp     x29, x30, [sp], #\size
        .cfi_def_cfa_offset 0
        .cfi_restore x29
        .cfi_restore x30
        autiasp
        .cfi_negate_ra_state
.endm

.macro jump_to_detour number
        bti     c
        mov     w17, #\number
        b       detour
.endm

.macro jump_to_linked index
        bti     c
        adrp    x16, guard_linked + 8 * \index
        add     x16, x16, :lo12:guard_linked + 8 * \index
        ldar    x16, [x16]
        cbz     x16, 1f
        br      x16
1:      mov     w17, #\index
        b       detour
.endm

.macro jump_with_major function, major
        bti     c
        mov     w5, #\major
        b       \function
.endm

#include "shim/interpose/arch/exports.inc"

        .p2align 4
detour: .cfi_startproc
        enter   224
        stp     x0, x1, [sp, #16]
        stp     x2, x3, [sp, #32]
        stp     x4, x5, [sp, #48]
        stp     x6, x7, [sp, #64]
        str     x8, [sp, #80]
        stp     q0, q1, [sp, #96]
        stp     q2, q3, [sp, #128]
        stp     q4, q5, [sp, #160]
        stp     q6, q7, [sp, #192]
        mov     w0, w17
        add     x1, sp, #16
        bl      guard_prepare_call
        mov     x16, x0
        mov     w17, w1
        ldp     x0, x1, [sp, #16]
        ldp     x2, x3, [sp, #32]
        ldp     x4, x5, [sp, #48]
        ldp     x6, x7, [sp, #64]
        ldr     x8, [sp, #80]
        ldp     q0, q1, [sp, #96]
        ldp     q2, q3, [sp, #128]
        ldp     q4, q5, [sp, #160]
        ldp     q6, q7, [sp, #192]
        leave   224
        cbz     x16, 1f
        br      x16
1:      mov     w0, w17
        ret
        .cfi_endproc

.irp name, dlsym, dlopen, dlmopen
BEGIN(\name)
        enter   48
        stp     x0, x1, [sp, #16]
        str     x2, [sp, #32]
        bl      guard_choose_\name
        mov     x16, x0
        ldp     x0, x1, [sp, #16]
        ldr     x2, [sp, #32]
        leave   48
        br      x16
END(\name)
.endr

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
BEGIN(__gmon_start__)
        bti     c
        mov     x0, x30
        enter   16
        bl      guard_choose_gmon_start
        mov     x16, x0
        leave   16
        br      x16
END(__gmon_start__)
#endif

/* The landing pops a frame and returns, so it gets one that returns to us. x3 is its address, and
 * x4 its frame's size beneath `is_signed`. */
        .hidden guard_call_from
BEGIN(guard_call_from)
        enter   16
        adr     x30, 2f
        tbz     x4, #32, 1f
        paciasp
1:      sub     sp, sp, w4, uxtw
        stp     x29, x30, [sp]
        mov     x30, x3
        mov     x16, x2
        br      x16
2:      leave   16
        ret
END(guard_call_from)

        NOTES
