"""Starting the user's command, in place of this process or as its child."""

import contextlib
import ctypes
import math
import os
import signal
import time
from pathlib import Path
from typing import NoReturn

from cudaguard.commands.parsing import CommandError

FORWARDED = {
    signal.Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM")
}
GRACE_SECONDS = 5  # between SIGTERM and SIGKILL
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except FileNotFoundError:
        raise CommandError(f"{command[0]}: command not found", status=127) from None
    except OSError as error:
        raise CommandError(f"cannot run {command[0]}: {error.strerror}", status=126) from None


def _living_descendants(strangers: set[int]) -> set[int]:
    """This process's, apart from `strangers` and theirs."""
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, ValueError):
            state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z" and pid not in strangers:
                children.setdefault(int(parent), []).append(pid)
    found = children.get(os.getpid(), [])
    for pid in found:
        found += children.get(pid, [])
    return set(found)


def _end_descendants(strangers: set[int]) -> None:
    """Each gets SIGTERM once, and SIGKILL if it outlasts the grace period."""
    start = time.monotonic()
    asked: set[int] = set()
    while living := _living_descendants(strangers):
        waited = time.monotonic() - start
        if waited > 2 * GRACE_SECONDS:
            return  # they are another user's, or stuck in the kernel
        for pid in living if waited > GRACE_SECONDS else living - asked:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if waited > GRACE_SECONDS else signal.SIGTERM)
        asked |= living
        time.sleep(0.02)


def _reap(child: int) -> int | None:
    """The child's wait status, if it has ended. Orphans that came to us are collected too."""
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended in (0, child):
            return status if ended else None


def supervise(
    command: list[str], environment: dict[str, str], timeout: float | None = None
) -> int | None:
    """Run the command as a child that gets our signals, and return its wait status.

    After `timeout` seconds, end it and all that it started, and return None.
    """
    awaited = {*FORWARDED, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    strangers: set[int] = set()
    if timeout is not None:
        strangers = _living_descendants(strangers)  # started by a shell that then became us
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    deadline = time.monotonic() + (timeout or math.inf)
    child = os.fork()
    if child == 0:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        try:
            become(command, environment)
        except CommandError as error:
            os._exit(error.show())
    while (left := deadline - time.monotonic()) > 0:
        received = signal.sigtimedwait(awaited, min(left, 86400))
        # The terminal's own signals, which have a positive code, reach the child without us.
        if received and received.si_signo in FORWARDED and received.si_code <= 0:
            os.kill(child, received.si_signo)
        if (status := _reap(child)) is not None:
            return status
    _end_descendants(strangers)
    return None


def die_by(number: int) -> int:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
    return 128 + number
