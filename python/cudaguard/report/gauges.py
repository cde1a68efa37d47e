"""What a process held, and where it was waiting, at its last `totals` line."""

from typing import NamedTuple

from cudaguard._findings import Frame
from cudaguard.report.records import Record, frame_in, optional, seconds_in, size_in


class Waiting(NamedTuple):
    user_frame: Frame | None
    frame: Frame
    api: str | None
    seconds: float


class Gauges(NamedTuple):
    peak_bytes: int = 0
    # The first releases logged none of the following.
    held_bytes: int | None = None
    """On its fullest device."""
    total_held_bytes: int = 0
    used_bytes: int | None = None
    pinned_bytes: int | None = None
    peak_pinned_bytes: int | None = None
    waiting: Waiting | None = None
    has_heartbeat: bool = False


def _waiting(record: Record) -> Waiting:
    return Waiting(
        frame_in(record, "user_site"),
        frame_in(record, "site") or Frame(),
        optional(record, "api", str),
        seconds_in(record, "seconds") or 0.0,
    )


def read(record: Record) -> Gauges:
    held, waiting = size_in(record, "held_bytes"), optional(record, "waiting", dict)
    return Gauges(
        size_in(record, "peak_bytes") or 0,
        held,
        size_in(record, "total_held_bytes") or held or 0,
        size_in(record, "used_bytes"),
        size_in(record, "pinned_bytes"),
        size_in(record, "peak_pinned_bytes"),
        _waiting(waiting) if waiting else None,
        record.get("heartbeat") is True,
    )
