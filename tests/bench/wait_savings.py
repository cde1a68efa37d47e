"""The saving that is predicted for a wait, beside the time that deleting the wait gains."""

import json
import os
import subprocess
import sys
from pathlib import Path

from bench.ratios import show
from harness.cache import ROOT

PROGRAM = ROOT / "tests/driver/programs/savings.py"
VARIABLES = {"GUARD_SYNC": "log", "GUARD_LOG": os.devnull, "CUDASIM_BLOCK_TIME": "100000"}
LOOPS = (
    "gpu_bound",
    "host_bound",
    "balanced",
    "two_streams_one_idle",
    "two_streams_one_busy",
    "slow_loader",
    "idle_server",
)
MISLEADING_LOOPS = ("paced_server", "slow_launches")


def error_and_tolerance(times: dict[str, float]) -> tuple[float, float]:
    return abs(times["predicted"] - times["real"]), max(0.25 * times["real"], 0.02 * times["run"])


def wait_savings(build: Path) -> None:
    preload = {"LD_PRELOAD": f"{build}/libguard.so", "LD_LIBRARY_PATH": f"{build}/simulator"}
    command = [sys.executable, "-B", PROGRAM, "7", *LOOPS, *MISLEADING_LOOPS]
    output = subprocess.check_output(command, env=os.environ | VARIABLES | preload)
    for name, times in json.loads(output).items():
        what = "{}: {predicted:.0f} for {real:.0f} of {run:.0f} ms".format(name, **times)
        most = 1 if name in LOOPS else float("inf")
        show(f"{what}; error", *error_and_tolerance(times), most)
