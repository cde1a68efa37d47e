/* The exports and the trampolines. The machine's file first defines the three macros for their code. */
        .text

/* Each export has a hidden version, which a linked call binds to but dlsym never sees, so a probe
 * for a function that the driver lacks finds nothing. They have no size, so that the loader copies
 * none of their code into a program's variable of the same name. */
.macro export index, name
BEGIN(guard_export_\name)
        jump_to_linked \index
        .cfi_endproc
        .symver guard_export_\name, \name@guard_1
        .globl  guard_export_\name\()_tensorflow
        .set    guard_export_\name\()_tensorflow, guard_export_\name
        .symver guard_export_\name\()_tensorflow, \name@tensorflow
.endm

#define GUARD_FUNCTION(index, name, contexts) export index, name
#include "driver_functions.inc"
#undef GUARD_FUNCTION

.macro runtime_export name, major, version
BEGIN(guard_export_\name\()_\major)
        jump_with_major guard_\name, \major
        .cfi_endproc
        .symver guard_export_\name\()_\major, \name@\version
.endm

.macro runtime_versions name
        runtime_export \name, 0, guard_1
        runtime_export \name, 11, libcudart.so.11.0
        runtime_export \name, 12, libcudart.so.12
        runtime_export \name, 13, libcudart.so.13
.endm

#define GUARD_RUNTIME(name, hook) runtime_versions name
#include "shim/interpose/runtime_functions.def"

/* Trampolines, for functions whose signatures we do not know. They are numbered from -1 down. */
        .hidden guard_trampolines
BEGIN(guard_trampolines)
        .set    number, 0
        .rept   GUARD_TRAMPOLINE_COUNT
        .set    number, number - 1
        .balign GUARD_TRAMPOLINE_SIZE
        jump_to_detour number
        .endr
END(guard_trampolines)
