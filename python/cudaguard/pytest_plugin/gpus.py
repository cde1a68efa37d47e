"""Whether the run has a GPU."""

import functools
import os
import subprocess
import sys

from cudaguard.pytest_plugin.options import is_true

PROBE = """
import ctypes
try:
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
except OSError:
    print("NVIDIA's driver, libcuda.so.1, is not installed")
else:
    error = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if error not in (0, 100):
        print(f"the driver does not start (CUDA error {error})")
    elif not count.value:
        print("the driver reports no device")
"""


@functools.cache
def why_there_is_none() -> str | None:
    """Asks in another process, so that this one can still fork and choose its visible devices."""
    if is_true(os.environ.get("GUARD_CPU_ONLY", "")):
        return "GUARD_CPU_ONLY is set"
    environment = os.environ | {"GUARD_MODE": "off", "GUARD_FOLLOW": "0"}
    command = [sys.executable, "-I", "-S", "-c", PROBE]
    probe = subprocess.run(command, env=environment, capture_output=True, text=True)
    if probe.returncode != 0:
        return f"asking the driver ended with status {probe.returncode}"
    reason = probe.stdout.strip()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if reason and visible is not None:
        reason += f", and CUDA_VISIBLE_DEVICES is {visible!r}"
    return reason or None
