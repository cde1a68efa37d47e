"""Whether a process is running, stuck, dead or has ended."""

import enum
import functools
import os
from pathlib import Path

from cudaguard.report.processes import Fate, Process

MISSED_HEARTBEATS = 3
SLACK_SECONDS = 2


class State(enum.Enum):
    """The most urgent first."""

    STUCK = "stuck"
    DEAD = "dead"
    UNKNOWN = "unknown"
    """It never ended, and its log has no heartbeat to tell why."""
    RUNNING = "running"
    ENDED = "ended"


LIVE = (State.STUCK, State.RUNNING)


@functools.cache
def _own_namespace() -> str:
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}/{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return ""


def is_gone(pid: int, namespace: str | None) -> bool:
    """Only a process of this machine and container can be looked up."""
    if not namespace or namespace != _own_namespace():
        return False
    try:
        os.getpgid(pid)
        status = Path(f"/proc/{pid}/status").read_bytes()
    except ProcessLookupError:
        return True
    except (OSError, OverflowError):
        return False
    return b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status  # not yet reaped


def state_of(process: Process, now: float) -> State:
    if process.fate is not Fate.NEVER_ENDED:
        return State.ENDED
    if process.gone_by <= now:
        return State.DEAD
    if process.interval is None:
        return State.UNKNOWN
    if now - process.last_time > MISSED_HEARTBEATS * process.interval + SLACK_SECONDS:
        return State.DEAD if process.gauges.has_heartbeat else State.UNKNOWN
    return State.STUCK if process.gauges.waiting else State.RUNNING
