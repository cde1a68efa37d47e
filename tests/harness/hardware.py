"""What this machine's own driver offers."""

import functools
import subprocess
import sys

COUNT = """
import ctypes
cu, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
cu.cuInit(0) or cu.cuDeviceGetCount(ctypes.byref(count))
print(count.value)
"""


@functools.cache
def gpu_count() -> int:
    asked = subprocess.run([sys.executable, "-c", COUNT], capture_output=True, text=True)
    return int(asked.stdout) if asked.returncode == 0 else 0
