"""What the driver that this process would load offers."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from harness import environments

ASK = """
import ctypes
cu, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
cu.cuInit(0) or cu.cuDeviceGetCount(ctypes.byref(count))
print(count.value, int(hasattr(cu, "cudasim_held")))
"""


@functools.cache
def _ask() -> list[int]:
    asked = subprocess.run([sys.executable, "-c", ASK], capture_output=True, text=True)
    return list(map(int, asked.stdout.split())) if asked.returncode == 0 else [0, 0]


def gpu_count() -> int:
    return _ask()[0]


def is_rehearsal() -> bool:
    """Whether the machine's driver is the simulator, as under `cudaguard run --simulate`."""
    return bool(_ask()[1])


def machines_preloads() -> list[str]:
    """What this process has preloaded, but for the guard. In a rehearsal, that is the simulator."""
    names = os.environ.get("LD_PRELOAD", "").replace(":", " ").split()
    return [name for name in names if os.path.basename(name) != "libguard.so"]


def simulators_variables() -> dict[str, str]:
    kept = ("CUDASIM_DEVICES", "CUDASIM_MEMORY", "XLA_FLAGS") if is_rehearsal() else ()
    return {name: os.environ[name] for name in kept if name in os.environ}


def nvidias_library(name: str) -> Path | None:
    """From NVIDIA's wheels beside this interpreter, or else from the toolkit."""
    folders = [Path(entry, "nvidia/cu13/lib") for entry in sys.path]
    paths = [folder / name for folder in (*folders, environments.toolkit() / "lib64")]
    return next(filter(Path.exists, paths), None)
