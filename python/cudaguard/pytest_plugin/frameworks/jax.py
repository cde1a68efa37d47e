"""JAX's default device, and the copies that XLA makes later, on threads of its own."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cudaguard._recording import Sites

PATIENCE_SECONDS = 2


@contextmanager
def default_device(jax: Any, device: str) -> Iterator[None]:
    """Sets JAX's default device. This starts JAX's backends, as its first operation would."""
    try:
        default = jax.local_devices(backend=device)[0]
    except RuntimeError:
        default = device  # a JAX without that backend fails only the tests that use it
    before = jax.config.jax_default_device
    # Unlike jax.default_device(), this reaches the threads that a test starts.
    jax.config.update("jax_default_device", default)
    try:
        yield
    finally:
        jax.config.update("jax_default_device", before)


def _has_busy_native_thread() -> bool:
    pythons = {str(thread.native_id) for thread in threading.enumerate()}
    pythons.add(str(threading.get_native_id()))
    for thread in set(os.listdir("/proc/self/task")) - pythons:
        with suppress(OSError):  # it has ended
            status = Path(f"/proc/self/task/{thread}/stat").read_bytes()
            if status.rpartition(b") ")[2].startswith((b"R", b"D")):
                return True
    return False


def finish_background_work() -> None:
    """Waits for XLA to issue the copies that it has accepted, so that they count for their test.

    JAX cannot wait for an array that has been dropped, so this waits for XLA's threads to sleep.
    They hand work to each other, so one scan could miss a busy thread, and it scans twice.
    """
    if "jax" not in sys.modules:
        return
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (_has_busy_native_thread() or _has_busy_native_thread()) and time.monotonic() < deadline:
        time.sleep(0.001)


def without_unnamed_copies(work: Sites) -> Sites:
    """Drops the copies seen on XLA's own thread, which were also recorded at the user's line."""
    if not any(kind == "copy" and site.file for kind, site in work):
        return work
    return Sites({key: n for key, n in work.items() if key[0] != "copy" or not key[1].module})
