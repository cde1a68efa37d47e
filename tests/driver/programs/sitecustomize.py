"""Keeps a race in PyTorch from aborting the tests' programs as they exit.

An autograd thread takes the GIL to free its graph after `backward()` has returned. If Python is
finalizing by then, it ends the thread inside a destructor, and the process aborts with "terminate
called without an active exception". That needs no guard, only a busy machine and a prompt exit.
"""

import atexit
import os
import sys
import time


def is_running_autograd(thread):
    try:
        with open(f"/proc/self/task/{thread}/stat", "rb") as file:
            name, _, state = file.read().rpartition(b") ")
    except (FileNotFoundError, ProcessLookupError):
        return False
    return b"(pt_autograd" in name and not state.startswith(b"S")


@atexit.register
def let_autograd_finish():
    deadline = time.monotonic() + 5
    while "torch" in sys.modules and time.monotonic() < deadline:
        time.sleep(0.01)  # which hands the GIL to a thread that waits for it
        if not any(map(is_running_autograd, os.listdir("/proc/self/task"))):
            return
