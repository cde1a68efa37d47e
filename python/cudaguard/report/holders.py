"""Who held a device's memory when an allocation failed."""

from typing import NamedTuple

from cudaguard._findings import Frame
from cudaguard.report.records import Record, frame_in, optional, size_in

KINDS = ("out_of_memory", "memory")
"""The driver's own refusal, and one at our limit."""
MOST_HOLDERS = 16


class Holder(NamedTuple):
    bytes: int
    user_frame: Frame | None
    frame: Frame | None
    library: str | None


class Snapshot(NamedTuple):
    """What one finding says of the moment."""

    time: float
    failed: bool
    """An audit lets an allocation past the limit succeed."""
    device: int | None
    asked_bytes: int
    held_bytes: int | None
    holders: tuple[Holder, ...]


def _holder(record: Record) -> Holder:
    return Holder(
        size_in(record, "bytes") or 0,
        frame_in(record, "user_site"),
        frame_in(record, "site"),
        optional(record, "library", str),
    )


def snapshot(finding: Record) -> Snapshot:
    listed = (optional(finding, "holders", list) or [])[:MOST_HOLDERS]
    holders = (_holder(holder) for holder in listed if type(holder) is dict)
    return Snapshot(
        finding["time"],
        finding["kind"] == "out_of_memory" or finding["action"] == "refused",
        optional(finding, "device", int),
        size_in(finding, "bytes") or 0,
        size_in(finding, "held_bytes"),
        tuple(sorted(holders, key=lambda holder: -holder.bytes)),
    )
