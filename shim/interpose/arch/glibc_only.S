/* musl's loader ends a program if a preload imports a name that musl lacks, unless the import is
 * weak. The linker's --wrap sends all our uses of such names here, the C++ runtime's included.
 * shim/meson.build lists them. */
#include "shim/interpose/arch/assembly.inc"

.macro forward name, target
        .section .text.__wrap_\name, "ax", @progbits
        .p2align 2
        .globl  __wrap_\name
        .hidden __wrap_\name
        .weak   \target
__wrap_\name:
#if defined(__x86_64__)
        jmp     *\target@GOTPCREL(%rip)
#else
        bti     c
        adrp    x16, :got:\target
        ldr     x16, [x16, :got_lo12:\target]
        br      x16
#endif
.endm

.irp name, GUARD_GLIBC_ONLY
        forward \name, __real_\name
.endr

/* On a 64-bit machine these two are the same function. */
        forward fcntl64, fcntl

/* With a copy that always says no, the C++ runtime takes its thread-safe paths. */
        .section .rodata
        .globl  __libc_single_threaded
        .hidden __libc_single_threaded
__libc_single_threaded:
        .byte   0

        NOTES
