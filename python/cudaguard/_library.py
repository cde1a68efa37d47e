"""The libguard.so that was preloaded into this process."""

import ctypes
import json
import os
import sys
import threading
from typing import Any

# PyDLL keeps the GIL during a call. The calls are short, and opening a scope must be atomic.
process = ctypes.PyDLL(None)

# This guards the package's tables of open blocks. A forked child gets a new one, so write
# `_library.lock` at each use.
lock = threading.RLock()


def _renew_lock() -> None:
    global lock
    lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


class NotActiveError(RuntimeError):
    """A scope was opened in a process that the library does not guard."""


_LOADED = hasattr(process, "guard_active")
_ACTIVE = _LOADED and process.guard_active() != 0


def active() -> bool:
    """Whether the library is preloaded and `GUARD_MODE` is not `off`."""
    return _ACTIVE


def require(scope: str) -> None:
    if _ACTIVE:
        return
    if _LOADED:
        raise NotActiveError(f"cudaguard.{scope} would guard nothing, because GUARD_MODE is off")
    start = (
        "run `cudaguard kernel install` and choose that kernel"
        if "ipykernel" in sys.modules
        else "start the program as `cudaguard run -- python ...`"
    )
    raise NotActiveError(
        f"cudaguard.{scope} would guard nothing, because libguard.so is not preloaded; {start}"
    )


def ask(library: ctypes.CDLL, name: str, *arguments: object) -> Any:
    """Call one of the library's functions that answer in JSON."""
    function = library[name]
    function.restype = ctypes.c_void_p
    text = ctypes.c_void_p(function(*arguments))
    try:
        return json.loads(ctypes.string_at(text))
    finally:
        library.guard_free_text(text)
