"""Starting the user's command, in place of this process or as its child."""

import contextlib
import fcntl
import math
import os
import signal
import stat
import time
from pathlib import Path
from typing import Any, NoReturn

from cudaguard.commands import signals
from cudaguard.commands.parsing import CommandError

GRACE_SECONDS = 5  # between SIGTERM and SIGKILL
PR_SET_CHILD_SUBREAPER = 36

# From launcher.c: which of the signals that Python ignores were ignored before it started.
ALREADY_IGNORED = os.environ.pop("CUDAGUARD_IGNORED_SIGNALS", "").split()


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        if ignored_by_python.name not in ALREADY_IGNORED:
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


def run_to_the_end(
    command: list[str], environment: dict[str, str], timeout: float | None, **options: Any
) -> int | None:
    """Runs one command of several, and leaves no process of it. The `options` are Popen's.

    Returns its code, as `supervise` does.
    """
    import subprocess

    strangers = _living_descendants(set())
    signals.libc.prctl(PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        job = subprocess.Popen(
            command,
            env=environment,
            preexec_fn=lambda: signals.libc.prctl(signals.PR_SET_PDEATHSIG, signal.SIGKILL),
            **options,
        )
    except OSError as error:
        raise CommandError(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        return job.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        _end_descendants(strangers)
        job.poll()


def _reap(job: int, relay: signals.Relay) -> int | None:
    """The job's wait status, if it has ended. Orphans that came to us are collected too."""
    while True:
        changed, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
        if changed == 0:
            return None
        if os.WIFSTOPPED(status):
            if changed == job:
                signals.stop_like_the_job(os.WSTOPSIG(status))
        elif changed == job:
            return status
        elif changed == relay.witness:
            relay.witness = 0


def _descriptors_for(path: str) -> set[int]:
    """Our descriptors for that file. A named pipe is opened, or its reader could leave."""
    found = set()
    with contextlib.suppress(OSError):
        wanted = os.stat(path)
        for number in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                found |= {number} if os.path.samestat(os.fstat(number), wanted) else set()
        if not found and stat.S_ISFIFO(wanted.st_mode):
            found.add(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
        # A process that lacks the descriptor appends by the path, and must not be written over.
        for number in found if stat.S_ISREG(wanted.st_mode) else ():
            fcntl.fcntl(number, fcntl.F_SETFL, fcntl.fcntl(number, fcntl.F_GETFL) | os.O_APPEND)
    return found


def supervise(
    command: list[str], environment: dict[str, str], timeout: float | None, log: str
) -> int | None:
    """Run the command as a child that gets our signals and descriptors.

    Return its exit status or its negated signal. After `timeout` seconds, end it and all that it
    started, and return None. If `log` is a pipe or a standard stream, it stays open for this
    process's own last line.
    """
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals.CATCHABLE)
    ignored_children = signal.signal(signal.SIGCHLD, signal.SIG_DFL) == signal.SIG_IGN
    with contextlib.closing(signals.Relay()) as relay:
        strangers: set[int] = set()
        if timeout is not None:
            # The witness, and what a shell started before it became us.
            strangers = _living_descendants(strangers)
            signals.libc.prctl(PR_SET_CHILD_SUBREAPER, 1)
        deadline = time.monotonic() + (timeout or math.inf)
        logs_descriptors = _descriptors_for(log)
        job = os.fork()
        if job == 0:
            signals.libc.prctl(signals.PR_SET_PDEATHSIG, signal.SIGKILL)
            if ignored_children:
                signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            try:
                become(command, environment)
            except CommandError as error:
                os._exit(error.show())
        signals.close_descriptors(keep={2, relay.records, *logs_descriptors})
        while (left := deadline - time.monotonic()) > 0:
            received = signal.sigtimedwait(signals.CATCHABLE, min(left, 86400))
            if received and received.si_signo != signal.SIGCHLD:
                relay.pass_on(received, job)
            if (status := _reap(job, relay)) is not None:
                return os.waitstatus_to_exitcode(status)
        _end_descendants(strangers)
    return None
