"""Questions about initialisation, contexts and errors."""

import ctypes
import os

from cudaguard.probe.driver import (
    MiB,
    attempt,
    call,
    get,
    get_last,
    library,
    map_physical,
    no_device_visible,
    nvml_handle,
    start,
    words,
)
from cudaguard.probe.pointers import describe
from cudaguard.probe.question import LIMIT, Answers, CannotAsk, question

MULTIPROCESSORS = GREEN_DEFAULT_STREAM = 1


def is_active() -> bool:
    return bool(get_last("cuDevicePrimaryCtxGetState", 0, words(0)))


@question("every policy", differing=[])
def lookups() -> Answers:
    """What cuGetProcAddress returns after cuInit is an exported symbol."""
    start()
    symbols = {
        "cuMemAlloc_v2": ("cuMemAlloc", 0),
        "cuMemAllocAsync_ptsz": ("cuMemAllocAsync", 2),
        "cuMemcpyDtoH_v2_ptds": ("cuMemcpyDtoH", 2),
        "cuLaunchKernel": ("cuLaunchKernel", 0),
        "cuDevicePrimaryCtxRetain": ("cuDevicePrimaryCtxRetain", 0),
    }
    differing = []
    for symbol, (name, flags) in symbols.items():
        found = words(0)
        call("cuGetProcAddress", name.encode(), found, 11030, flags)
        if found[0] != ctypes.cast(getattr(library(), symbol), ctypes.c_void_p).value:
            differing.append(symbol)
    return {"differing": differing}


@question("GUARD_INIT and GUARD_CPU_ONLY", before_cuInit=3, with_no_device_visible=100)
def failed_start() -> Answers:
    """Calls fail before cuInit, and cuInit fails when no device is visible."""
    answers = {"before_cuInit": attempt("cuDeviceGetCount", words(0))}
    with no_device_visible():
        answers["with_no_device_visible"] = attempt("cuInit", 0)
    return answers | {"repeated_with_one": attempt("cuInit", 0)}


@question("GUARD_INIT", in_the_child=3)
def fork_after_start() -> Answers:
    """A child forked after cuInit cannot use the driver."""
    call("cuInit", 0)
    if os.fork() == 0:
        os._exit(attempt("cuInit", 0) or attempt("cuDevicePrimaryCtxRetain", words(0), 0))
    return {"in_the_child": os.waitstatus_to_exitcode(os.wait()[1])}


@question(LIMIT, too_much=2, afterwards=0)
def out_of_memory() -> Answers:
    """Running out of memory is no sticky error."""
    start()
    too_much = 2 * get("cuDeviceTotalMem_v2", 0)
    return {
        "too_much": attempt("cuMemAlloc_v2", words(0), too_much),
        "too_much_from_a_pool": attempt("cuMemAllocAsync", words(0), 1 << 60, None),
        "afterwards": attempt("cuMemAlloc_v2", words(0), MiB) or attempt("cuCtxSynchronize"),
    }


@question(
    f"{LIMIT} and GUARD_CONTEXT=defer",
    active_after_cuInit=False,
    active_after_the_release=False,
    same_handle_again=True,
    plain="unknown",
    pooled="device 0",
    mapped="device 0",
)
def context_lifetime() -> Answers:
    """The primary context ends at its last release, with its plain memory but no other."""
    call("cuInit", 0)
    answers: Answers = {"active_after_cuInit": is_active()}
    context = start()
    addresses = {
        "plain": get("cuMemAlloc_v2", 4 * MiB),
        "pooled": get("cuMemAllocAsync", 4 * MiB, None),
        "mapped": map_physical(4 * MiB)[0],
    }
    call("cuDevicePrimaryCtxRelease_v2", 0)
    answers["active_after_the_release"] = is_active()
    answers["allocating_after_the_release"] = attempt("cuMemAlloc_v2", words(0), 4)
    answers["same_handle_again"] = start() == context
    return answers | {name: describe(address) for name, address in addresses.items()}


@question(
    LIMIT,
    primary_is_active=True,
    memory_after_its_green_context="device 0",
    primary_is_active_after_the_last=False,
)
def green_contexts() -> Answers:
    """A green context retains the primary one, which owns what is allocated in it."""
    call("cuInit", 0)
    if not hasattr(library(), "cuGreenCtxCreate"):
        raise CannotAsk("it needs the driver of CUDA 12.4 or later")
    resource = words(*[0] * 32)
    call("cuDeviceGetDevResource", 0, resource, MULTIPROCESSORS)
    resources = get("cuDevResourceGenerateDesc", resource, 1)
    greens = [get("cuGreenCtxCreate", resources, 0, GREEN_DEFAULT_STREAM) for _ in range(2)]
    answers: Answers = {"primary_is_active": is_active()}
    call("cuCtxSetCurrent", get("cuCtxFromGreenCtx", greens[0]))
    address = get("cuMemAlloc_v2", 4 * MiB)
    call("cuCtxSetCurrent", None)
    call("cuGreenCtxDestroy", greens[0])
    answers["memory_after_its_green_context"] = describe(address)
    call("cuGreenCtxDestroy", greens[1])
    answers["primary_is_active_after_the_last"] = is_active()
    return answers | {"memory_after_the_last": describe(address)}


@question(f"{LIMIT} as NVML shows it", found=True)
def nvml_names() -> Answers:
    """NVML knows the driver's device by the same UUID."""
    call("cuInit", 0)
    return {"found": bool(nvml_handle("GPU") or nvml_handle("MIG"))}
