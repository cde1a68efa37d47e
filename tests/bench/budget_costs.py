"""What a block of `cudaguard.budget()` costs when it does nothing."""

import os
import subprocess
import sys
from pathlib import Path

from bench.ratios import show
from harness import environments
from harness.cache import ROOT

EMPTY_BLOCKS = """
import time, timeit, cudaguard
from driver import *
def empty():
    with cudaguard.budget():
        pass
def microseconds():
    return min(timeit.repeat(empty, timer=time.thread_time, number=100, repeat=20)) * 1e4
start()
kernel = load_kernel()
before = microseconds()
with cudaguard.budget() as used:
    for site in range(4000):
        exec(compile("cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)",
                     f"site_{site}.py", "exec"))
assert used.launches == 4000
print(microseconds(), before)
"""


def empty_budget(build: Path) -> None:
    variables = {
        "LD_PRELOAD": f"{build}/libguard.so",
        "LD_LIBRARY_PATH": f"{build}/simulator",
        "PYTHONPATH": f"{environments.with_package(build)}:{ROOT}/tests/driver/programs",
    }
    command = [sys.executable, "-B", "-c", EMPTY_BLOCKS]
    times = subprocess.check_output(command, env=os.environ | variables).split()
    show("an empty budget() after 4,000 sites / after none, in us", *map(float, times), 1.25)
