"""Questions about which calls make the host wait for the device."""

import ctypes
from collections.abc import Callable
from functools import partial

from cudaguard.probe.driver import MiB, busy, call, get, start, words
from cudaguard.probe.question import Answers, question


def waits(action: Callable[[int], object]) -> bool:
    """Whether the action, given a stream, returns only once that stream's work is done."""

    def outlasts(seconds: float) -> bool:
        stream = get("cuStreamCreate", 0)
        with busy(stream, seconds) as ran_out:
            action(stream)
            waited = ran_out()
        call("cuStreamSynchronize", stream)
        return waited

    # A call that is only slow can outlast one hold, but hardly a longer one as well.
    return outlasts(0.05) and outlasts(0.25)


@question(
    "GUARD_SYNC",
    blocking_upload=True,
    blocking_download=True,
    blocking_copy_on_the_device=False,
    pinned_upload=False,
    pinned_download=False,
    pageable_download=True,
    pageable_upload_of_2_MiB=False,
    pageable_upload_of_3_MiB=True,
)
def copies_that_wait() -> Answers:
    """Blocking copies wait, as do pageable downloads and pageable uploads above 2 MiB."""
    start()
    device, pinned = get("cuMemAlloc_v2", 64 * MiB), get("cuMemAllocHost_v2", 64 * MiB)
    pageable = ctypes.create_string_buffer(64 * MiB)
    copies: dict[str, Callable[[int], object]] = {
        "blocking_upload": lambda _: call("cuMemcpyHtoD_v2", device, pageable, 4),
        "blocking_pinned_upload": lambda _: call("cuMemcpyHtoD_v2", device, pinned, 4),
        "blocking_download": lambda _: call("cuMemcpyDtoH_v2", pinned, device, 4),
        "blocking_copy_on_the_device": lambda _: call("cuMemcpyDtoD_v2", device + 64, device, 4),
        "pinned_upload": lambda s: call("cuMemcpyHtoDAsync_v2", device, pinned, 64 * MiB, s),
        "pinned_download": lambda s: call("cuMemcpyDtoHAsync_v2", pinned, device, 64 * MiB, s),
        "pageable_download": lambda s: call("cuMemcpyDtoHAsync_v2", pageable, device, 4, s),
    }

    def upload(sizes: list[int], stream: int) -> None:
        for size in sizes:
            call("cuMemcpyHtoDAsync_v2", device, pageable, size, stream)

    copies |= {
        "pageable_upload_of_4_bytes": partial(upload, [4]),
        "pageable_upload_of_2_MiB": partial(upload, [2 * MiB]),
        "pageable_upload_of_3_MiB": partial(upload, [3 * MiB]),
        "four_pageable_uploads_of_1_MiB": partial(upload, [MiB] * 4),
    }
    return {name: waits(copy) for name, copy in copies.items()}


@question(
    "GUARD_SYNC",
    cuMemAlloc=False,
    cuMemFree=True,
    cuMemFree_of_pooled_memory=False,
    cuMemFreeAsync=False,
    cuMemFreeHost=True,
    cuArrayDestroy=True,
)
def frees_that_wait() -> Answers:
    """Freeing plain, pinned or array memory waits; allocating and a pool's frees do not."""
    start()

    def freeing(free: str, allocate: str, *arguments: object) -> Callable[[int], object]:
        handles = [get(allocate, *arguments) for _ in range(2)]
        return lambda _: call(free, handles.pop())

    actions: dict[str, Callable[[int], object]] = {
        "cuMemAlloc": lambda _: get("cuMemAlloc_v2", 4 * MiB),
        "cuMemFree": freeing("cuMemFree_v2", "cuMemAlloc_v2", 4 * MiB),
        "cuMemFree_of_4_bytes": freeing("cuMemFree_v2", "cuMemAlloc_v2", 4),
        "cuMemFree_of_pooled_memory": freeing("cuMemFree_v2", "cuMemAllocAsync", 4 * MiB, None),
        "cuMemFreeAsync": lambda s: call("cuMemFreeAsync", get("cuMemAllocAsync", MiB, s), s),
        "cuMemFreeHost": freeing("cuMemFreeHost", "cuMemAllocHost_v2", 4 * MiB),
        "cuArrayDestroy": freeing("cuArrayDestroy", "cuArrayCreate_v2", words(64, 64, 1 | 1 << 32)),
    }
    return {name: waits(action) for name, action in actions.items()}
