"""Questions about the CUDA runtime."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cudaguard.commands import installation
from cudaguard.probe.driver import get, is_simulator, no_device_visible, words
from cudaguard.probe.question import LIMIT, Answers, CannotAsk, question

NOT_SUPPORTED = 801

PRELUDE = (
    "import sys; from ctypes import *; runtime = CDLL(sys.argv[1]); "
    "device, pinned, other, stream, event = (c_void_p() for _ in range(5)); "
    "host, four = (c_char * 8)(), c_size_t(4)"
)
# Each call is one line of the program, after the prelude. Calls with no name are only set-up.
CALLS = [
    ("start", "cudaGetDeviceCount(byref(other))"),
    ("get_device", "cudaGetDevice(byref(other))"),
    ("set_device", "cudaSetDevice(0)"),
    ("malloc", "cudaMalloc(byref(device), four)"),
    ("", "cudaStreamCreate(byref(stream))"),
    ("", "cudaMallocHost(byref(pinned), four)"),
    ("malloc_async", "cudaMallocAsync(byref(other), four, stream)"),
    ("upload", "cudaMemcpy(device, host, four, 1)"),
    ("download", "cudaMemcpy(host, device, four, 2)"),
    ("default_copy", "cudaMemcpy(host, device, four, 4)"),
    ("async_upload", "cudaMemcpyAsync(device, pinned, four, 1, stream)"),
    ("async_download", "cudaMemcpyAsync(pinned, device, four, 2, stream)"),
    ("wait_for_stream", "cudaStreamSynchronize(stream)"),
    ("wait_for_device", "cudaDeviceSynchronize()"),
    ("free", "cudaFree(device)"),
]


def find_runtime() -> str:
    """Finds the newest runtime that the driver supports, on the loader's path or in a wheel."""
    for major in range(get("cuDriverGetVersion") // 1000, 11, -1):
        name = f"libcudart.so.{major}"
        in_wheels = (
            path for entry in sys.path for path in Path(entry).glob(f"nvidia/*/lib/{name}")
        )
        for path in (name, *map(str, in_wheels)):
            with contextlib.suppress(OSError):
                ctypes.CDLL(path)
                return path
    raise CannotAsk("it needs the runtime of CUDA 12 or later")


def working_runtime() -> str:
    path = find_runtime()
    if is_simulator() and ctypes.CDLL(path).cudaFree(None) == NOT_SUPPORTED:
        raise CannotAsk("NVIDIA's runtime cannot run on the simulator")
    return path


@question(
    "every policy, for programs that use the runtime",
    start="cuInit",
    get_device=None,
    set_device="cuDevicePrimaryCtxRetain",
    unseen=["get_device"],
)
def runtime_calls() -> Answers:
    """The runtime allocates, copies and waits through the driver's public functions."""
    source = "\n".join([PRELUDE, *(f"runtime.{line}" for _, line in CALLS)])
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        audit = {
            "GUARD_MODE": "audit",
            "GUARD_LOG": str(log),
            "GUARD_MEMORY_LIMIT": "1B",
            "GUARD_TRANSFER": "log_explicit",
            "GUARD_SYNC": "log",
        }
        environment = installation.with_preload(dict(os.environ)) | audit
        subprocess.run(
            [sys.executable, "-c", source, working_runtime()], env=environment, check=True
        )
        findings = [line for line in map(json.loads, log.read_text().splitlines()) if "api" in line]
    by_line = {finding["site"].get("line"): finding["api"] for finding in findings}
    answers: Answers = {name: by_line.get(at) for at, (name, _) in enumerate(CALLS, 2) if name}
    return answers | {"unseen": [name for name, api in answers.items() if api is None]}


@question("GUARD_CPU_ONLY and GUARD_INIT=disallow", with_no_device_visible=100)
def runtime_failed_start() -> Answers:
    """The runtime passes on the error of a failed cuInit."""
    runtime = ctypes.CDLL(find_runtime())
    with no_device_visible():
        first = runtime.cudaGetDeviceCount(words(0))
    return {
        "with_no_device_visible": first,
        "repeated_with_one": runtime.cudaGetDeviceCount(words(0)),
    }


@question(LIMIT, too_much=2, afterwards=0)
def runtime_out_of_memory() -> Answers:
    """The runtime goes on after an allocation has failed."""
    runtime = ctypes.CDLL(working_runtime())
    return {
        "too_much": runtime.cudaMalloc(words(0), ctypes.c_size_t(1 << 42)),
        "last_errors": [runtime.cudaGetLastError(), runtime.cudaGetLastError()],
        "afterwards": runtime.cudaMalloc(words(0), ctypes.c_size_t(4)),
    }
