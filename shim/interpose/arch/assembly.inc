/* What the assembly files share. */
#define BEGIN(name) .p2align 4; .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

/* There is no shadow-stack note, on purpose: guard_call_from needs the feature to stay off. */
.macro NOTES
        .section .note.GNU-stack, "", @progbits
#if defined(__aarch64__)
        /* Indirect branches have landing pads, and return addresses are signed. */
        .section .note.gnu.property, "a"
        .p2align 3
        .long   4, 16, 5
        .asciz  "GNU"
        .long   0xc0000000, 4, 3, 0
#endif
.endm
