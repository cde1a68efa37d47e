"""Questions about what plain, array and virtual memory take of the card."""

import ctypes
import os

from cudaguard.probe import driver
from cudaguard.probe.driver import KiB, MiB, call, get, map_physical, meter, start, words
from cudaguard.probe.question import LIMIT, Answers, CannotAsk, question

ONE_BYTE_ELEMENTS = 1 | 1 << 32


def taken_by(count: int, free: str, allocate: str, *arguments: object) -> int:
    """Returns the MiB of device memory that `count` such allocations take together."""
    taken = meter()
    handles = [get(allocate, *arguments) for _ in range(count)]
    most = taken()
    for handle in handles:
        call(free, handle)
    return most


@question(
    LIMIT,
    many_of_600_KiB=16,
    many_of_700_KiB=24,
    sixteen_of_1_MiB_and_a_byte=32,
    sixteen_of_2_MiB_and_a_byte=64,
    kept_after_the_frees=0,
)
def rounding() -> Answers:
    """An allocation above 1 MiB takes a multiple of 2 MiB, and smaller ones share 2 MiB blocks."""
    start()
    sizes = {
        "many_of_1_byte": (8192, 1),
        "many_of_513_bytes": (8192, 513),
        "many_of_600_KiB": (24, 600 * KiB),
        "many_of_700_KiB": (24, 700 * KiB),
        "sixteen_of_1_MiB": (16, MiB),
        "sixteen_of_1_MiB_and_a_byte": (16, MiB + 1),
        "sixteen_of_2_MiB_and_a_byte": (16, 2 * MiB + 1),
    }
    taken = meter()
    answers = {
        name: taken_by(count, "cuMemFree_v2", "cuMemAlloc_v2", size)
        for name, (count, size) in sizes.items()
    }
    return answers | {"kept_after_the_frees": taken()}


@question(LIMIT, pitch_of_513=1024, sixteen_arrays_of_1536_KiB=32, sixteen_arrays_of_5_MiB=96)
def shaped_memory() -> Answers:
    """A pitch is a multiple of 512, and an array is rounded as plain memory of its size is."""
    start()
    pitch = words(0)
    get("cuMemAllocPitch_v2", pitch, 513, 4, 4)
    answers = {"pitch_of_513": pitch[0]}
    for name, width, height in [
        ("sixteen_arrays_of_256_KiB", 512, 512),
        ("sixteen_arrays_of_1536_KiB", 1024, 1536),
        ("sixteen_arrays_of_5_MiB", 1024, 5120),
    ]:
        shape = words(width, height, ONE_BYTE_ELEMENTS)
        answers[name] = taken_by(16, "cuArrayDestroy", "cuArrayCreate_v2", shape)
    return answers


@question(LIMIT, mapped=64, released=64, unmapped=0)
def virtual_memory() -> Answers:
    """Virtual memory is held until its last handle and mapping are gone."""
    start()
    taken = meter()
    address, handle = map_physical(64 * MiB)
    answers = {"mapped": taken()}
    call("cuMemRelease", handle)
    answers["released"] = taken()
    call("cuMemUnmap", address, 64 * MiB)
    return answers | {"unmapped": taken()}


def taken_by_this_process() -> int:
    """Returns NVML's figure for this process on device 0, in MiB."""
    nvml, card = driver.started_nvml(), driver.nvml_handle()
    # Each entry has three words: the pid, the bytes, and the numbers of a MIG instance.
    count, entries = ctypes.c_uint(256), words(*[0] * 3 * 256)
    if nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, ctypes.byref(count), entries) == 0:
        for at in range(0, 3 * count.value, 3):
            if entries[at] & 0xFFFFFFFF == os.getpid() and entries[at + 1] < 1 << 63:
                return int(entries[at + 1]) // MiB
    raise CannotAsk("NVML gives no figure for this process, as in a container with its own pids")


@question(LIMIT, added_by_64_MiB=64)
def context_size() -> Answers:
    """NVML's figure for a process is its context's memory plus its allocations."""
    start()
    bare = taken_by_this_process()
    get("cuMemAlloc_v2", 64 * MiB)
    return {"bare_context_MiB": bare, "added_by_64_MiB": taken_by_this_process() - bare}
