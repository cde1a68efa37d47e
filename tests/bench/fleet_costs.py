"""What serving a fleet costs: knowing who holds the memory, and an idle process's log."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.call_costs import measure
from bench.ratios import show
from harness.cache import ROOT

# Beneath 20 Python frames, and through a runtime, as a framework's allocations are.
FROM_PYTHON = """
import ctypes, sys, time, timeit
runtime, address = ctypes.CDLL(sys.argv[1]), ctypes.c_uint64()
answer = ctypes.byref(address)
def pair():
    runtime.allocate_deeply(answer)
def descend(depth):
    if depth:
        return descend(depth - 1)
    return min(timeit.repeat(pair, timer=time.thread_time, number=5000, repeat=20)) / 5000
print(descend(15) * 1e9)
"""
IDLE = """
import time
from driver import *
start()
allocate(10 * GiB), ask(cu.cuMemAllocHost_v2, c_size_t(GiB))
for _ in range(1000): cu.cuCtxSynchronize()
time.sleep(1)
"""


def holders(build: Path) -> None:
    """A limit alone keeps the same ledger, but no holders for such small allocations."""
    without, known = {"GUARD_MEMORY_LIMIT": "1T"}, {"GUARD_LOG": os.devnull}

    def native(settings: dict[str, str]) -> float:
        return measure(build, "^repeat_allocation", settings)["repeat_allocation"]

    def python(settings: dict[str, str]) -> float:
        command = [sys.executable, "-c", FROM_PYTHON, build / "tests/bench/libcudart.so.13"]
        preload = {"LD_PRELOAD": str(build / "libguard.so")}
        return float(subprocess.check_output(command, env=preload | settings))

    for name, cost in [("C++", native), ("Python", python)]:
        added = cost(known) - cost(without)
        show(f"holders add to an allocation, 20 frames of {name} / 2 us", added, 2000, 1)


def idle_log(build: Path) -> None:
    """A day at the default interval is as many heartbeats, each as long as the longest here."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {
            "LD_PRELOAD": f"{build}/libguard.so",
            "LD_LIBRARY_PATH": f"{build}/simulator",
            "PYTHONPATH": f"{ROOT}/tests/driver/programs",
            "GUARD_MODE": "audit",
            "GUARD_LOG": f"{folder}/log",
            "GUARD_LOG_INTERVAL": "0.02",
        }
        subprocess.run([sys.executable, "-B", "-c", IDLE], env=variables, check=True)
        lines = Path(folder, "log").read_bytes().splitlines(keepends=True)
    # The heartbeat comes at nine tenths of the interval. Only idle rounds are in the last lines.
    idle = lines[-30:-20]
    assert all(b'"event":"totals"' in line for line in idle)
    size = sum(map(len, lines)) + max(map(len, idle)) * 86400 / (0.9 * 60)
    show("a day of an idle process's log, in kB / 1 MB", size / 1000, 1000, 1)
