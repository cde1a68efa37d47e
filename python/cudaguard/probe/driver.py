"""The driver through ctypes, as the questions use it."""

import contextlib
import ctypes
import functools
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

KiB, MiB = 1 << 10, 1 << 20
PINNED = ON_DEVICE = NON_BLOCKING = 1
ON_HOST_NUMA = 3
NOT_READY = 600
GLOBAL_CAPTURE, RELAXED_CAPTURE = 0, 2


class DriverError(Exception):
    """A call that the question depends on has failed."""


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def started_nvml() -> ctypes.CDLL:
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    nvml.nvmlInit_v2()
    return nvml


def nvml_handle(prefix: str = "GPU") -> ctypes.c_void_p:
    """NVML's handle for device 0, found by the driver's UUID. It is null if NVML has none."""
    identifier, card = words(0, 0), ctypes.c_void_p()
    call("cuDeviceGetUuid_v2", identifier, 0)
    name = f"{prefix}-{uuid.UUID(bytes=bytes(identifier))}"
    started_nvml().nvmlDeviceGetHandleByUUID(name.encode(), ctypes.byref(card))
    return card


def is_simulator() -> bool:
    return hasattr(library(), "cudasim_held")


def attempt(function: str, *arguments: Any) -> int:
    """Returns the driver's result. Every integer is passed as 64 bits."""
    if not hasattr(library(), function):
        raise DriverError(f"the driver has no {function}")
    widened = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
    return int(getattr(library(), function)(*widened))


def call(function: str, *arguments: Any) -> None:
    if result := attempt(function, *arguments):
        raise DriverError(f"{function} returned {result}")


def get(function: str, *arguments: Any) -> int:
    """Calls a function whose first parameter receives its answer."""
    answer = words(0)
    call(function, answer, *arguments)
    return int(answer[0])


def get_last(function: str, *arguments: Any) -> int:
    """Calls a function whose last parameter receives its answer."""
    answer = words(0)
    call(function, *arguments, answer)
    return int(answer[0])


def poll(query: str, handle: int) -> None:
    """Waits for a stream or an event without synchronising."""
    while attempt(query, handle) == NOT_READY:
        time.sleep(0.001)


def words(*values: int) -> Any:
    """An array, or a struct whose members each take eight bytes."""
    return (ctypes.c_uint64 * len(values))(*values)


def start(device: int = 0) -> int:
    call("cuInit", 0)
    context = get("cuDevicePrimaryCtxRetain", device)
    call("cuCtxSetCurrent", context)
    return context


def new_stream() -> int:
    return get("cuStreamCreate", NON_BLOCKING)


def properties(location: int = ON_DEVICE) -> Any:
    """Describes a pool, or physical memory."""
    return words(PINNED, location, *[0] * 10)


def map_physical(size: int, location: int = ON_DEVICE) -> tuple[int, int]:
    """The address and the handle of new virtual memory."""
    handle = get("cuMemCreate", size, properties(location), 0)
    address = get("cuMemAddressReserve", size, 0, 0, 0)
    call("cuMemMap", address, size, 0, handle, 0)
    return address, handle


def meter() -> Callable[[], int]:
    """Returns a function that tells how many MiB of the card have been taken since."""

    def free() -> int:
        return get("cuMemGetInfo_v2", words(0))

    before = free()
    return lambda: (before - free()) // MiB


@contextlib.contextmanager
def no_device_visible() -> Iterator[None]:
    before = dict(os.environ)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    yield
    del os.environ["CUDA_VISIBLE_DEVICES"]
    os.environ.update(before)


@contextlib.contextmanager
def busy(stream: int, seconds: float = 10) -> Iterator[Callable[[], bool]]:
    """Holds up the stream's work until the block ends, or for that long.

    Yields a function that tells whether the time has run out.
    """
    address = get("cuMemAllocHost_v2", 4)
    flag = ctypes.c_uint32.from_address(address)
    flag.value = 0
    call("cuStreamWaitValue32_v2", stream, address, 1, 0)

    def release_in_time() -> None:
        # Sleep in short steps, so that a pause of the whole process uses up only one of them.
        for _ in range(30):
            time.sleep(seconds / 30)
        flag.value = 1

    threading.Thread(target=release_in_time, daemon=True).start()
    try:
        yield lambda: flag.value == 1
    finally:
        flag.value = 1
