"""Questions about what the guard may ask while the program captures a graph."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cudaguard.probe.driver import (
    GLOBAL_CAPTURE,
    RELAXED_CAPTURE,
    attempt,
    call,
    get,
    new_stream,
    start,
    words,
)
from cudaguard.probe.pointers import describe
from cudaguard.probe.question import LIMIT, Answers, question

Action = Callable[[], object]
RELAXED_OR_UNUSED = (
    *("cuEvent", "cuMemPool"),
    *("cuMemAlloc", "cuStreamQuery", "cuStreamSynchronize"),
)


def own_calls(context: int) -> dict[str, Action]:
    """The calls that the guard makes for itself, and the allocations beside which it makes them."""
    pool, address = get("cuDeviceGetMemPool", 0), get("cuMemAlloc_v2", 4)
    other, event = new_stream(), get("cuEventCreate", 2)
    call("cuEventRecord", event, other)
    call("cuCtxSynchronize")
    arguments: dict[str, tuple[object, ...]] = {
        "cuCtxGetCurrent": (words(0),),
        "cuCtxGetDevice": (words(0),),
        "cuCtxPushCurrent_v2": (context,),
        "cuDeviceGetGraphMemAttribute": (0, 2, words(0)),
        "cuDeviceGetMemPool": (words(0), 0),
        "cuDeviceGetUuid_v2": (words(0, 0), 0),
        "cuDeviceGraphMemTrim": (0,),
        "cuDevicePrimaryCtxGetState": (0, words(0), words(0)),
        "cuDeviceTotalMem_v2": (words(0), 0),
        "cuEventCreate": (words(0), 2),
        "cuEventRecord": (event, other),
        "cuEventQuery": (event,),
        "cuEventSynchronize": (event,),
        "cuMemAlloc_v2": (words(0), 4),
        "cuMemAllocAsync": (words(0), 4, other),
        "cuMemGetInfo_v2": (words(0), words(0)),
        "cuMemPoolGetAttribute": (pool, 5, words(0)),
        "cuMemPoolTrimTo": (pool, 0),
        "cuStreamGetCtx": (other, words(0)),
        "cuStreamGetDevice": (other, words(0)),
        "cuStreamIsCapturing": (other, words(0)),
        "cuStreamQuery": (other,),
        "cuStreamSynchronize": (other,),
    }
    calls: dict[str, Action] = {
        name: partial(attempt, name, *arguments[name]) for name in arguments
    }
    return calls | {"cuPointerGetAttributes": partial(describe, address)}


def ruins_a_capture(action: Action) -> bool:
    stream = new_stream()
    call("cuStreamBeginCapture_v2", stream, GLOBAL_CAPTURE)
    action()
    return attempt("cuStreamEndCapture", stream, words(0)) != 0


@question(f"{LIMIT} and audits", unsafe_in_relaxed_mode=[], unsafe_without_it=[])
def capture_rules() -> Answers:
    """No call of the guard's invalidates a capture, if those on pools and events are relaxed."""
    calls = own_calls(start())

    def unsafe(make: Callable[[Action], object]) -> list[str]:
        return [name for name, action in calls.items() if ruins_a_capture(partial(make, action))]

    def relaxed(action: Action) -> None:
        mode = ctypes.byref(ctypes.c_int(RELAXED_CAPTURE))
        call("cuThreadExchangeStreamCaptureMode", mode)
        action()
        call("cuThreadExchangeStreamCaptureMode", mode)

    with ThreadPoolExecutor(1, initializer=start) as other:
        other.submit(int).result()
        here = unsafe(lambda action: action())
        return {
            "unsafe_on_the_capturing_thread": here,
            "unsafe_on_another_thread": unsafe(lambda action: other.submit(action).result()),
            "unsafe_in_relaxed_mode": unsafe(relaxed),
            "unsafe_without_it": [name for name in here if not name.startswith(RELAXED_OR_UNUSED)],
        }
