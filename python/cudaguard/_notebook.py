"""A guarded kernel's IPython extension.

It tells the library each cell's number and text, and makes a cell's refusals appear in that cell on
every run.
"""

import contextlib
import ctypes
import fcntl
import os
import sys
import termios
import time
from typing import Any

from cudaguard._findings import findings
from cudaguard._library import active, process
from cudaguard.report.words import without_long_literals

LONGEST_LINE = 200


def _name_cell(path: str, number: int, code: str) -> None:
    # A cell's lines go into the log, which others may read.
    lines = (without_long_literals(line)[:LONGEST_LINE] for line in code.split("\n"))
    text = "\n".join(lines).encode(errors="replace")
    process.guard_name_cell(os.fsencode(path), ctypes.c_uint64(number), text)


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

    # IPython gives a cell its file name here, once it has turned its magics into Python.
    cache = shell.compile.cache

    def cache_and_name(code: str, number: int = 0, *arguments: Any, **options: Any) -> str:
        path: str = cache(code, number, *arguments, **options)
        _name_cell(path, number, code)
        return path

    if active():
        shell.compile.cache = cache_and_name
        shell.events.register("post_run_cell", after_cell)
