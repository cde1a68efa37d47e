"""A guarded kernel's IPython extension: a cell's refusals appear in that cell, on every run."""

import contextlib
import fcntl
import sys
import termios
import time
from typing import Any

from cudaguard._findings import findings
from cudaguard._library import active, process


def _occurrences() -> int:
    return sum(finding.count for finding in findings())


def _wait_until_forwarded() -> None:
    """The kernel forwards standard error from a pipe, on a thread that may lag behind the cell."""
    nothing = bytes(4)
    with contextlib.suppress(OSError):
        for _ in range(50):
            is_empty = fcntl.ioctl(2, termios.FIONREAD, nothing) == nothing
            time.sleep(0.02)
            if is_empty:
                break
    sys.stderr.flush()


def load_ipython_extension(shell: Any) -> None:
    seen = 0

    def after_cell(_result: object) -> None:
        nonlocal seen
        before, seen = seen, _occurrences()
        if seen != before:
            _wait_until_forwarded()
            process.guard_explain_again()

    if active():
        shell.events.register("post_run_cell", after_cell)
