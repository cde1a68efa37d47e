"""A block that must leave the GPU alone."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from cudaguard._findings import Frame
from cudaguard._library import ask, process, require
from cudaguard._scope import Scope

MOST_SITES_SHOWN = 10


class Violation(AssertionError):
    """A block did what its scope forbids."""


def _work_so_far() -> Counter[tuple[str, Frame]]:
    recorded = ask(process, "guard_recorded_work")
    work = Counter({("call", Frame()): recorded["unplaced"]})
    for record in sorted(recorded["sites"], key=lambda record: record["order"]):
        work[record["first"]["kind"], Frame(**record["first"]["site"])] += record["count"]
    return work


@contextmanager
def _opening() -> Iterator[None]:
    require("no_gpu()")
    before = _work_so_far()
    process.guard_begin_recording()
    try:
        yield
    finally:
        process.guard_end_recording()
    lines = [f"{n}x {kind} at {site}" for (kind, site), n in (_work_so_far() - before).items()]
    if len(lines) > MOST_SITES_SHOWN:
        lines[MOST_SITES_SHOWN:] = [f"and {len(lines) - MOST_SITES_SHOWN} more"]
    if lines:
        raise Violation("\n  ".join(["a no_gpu block touched a GPU:", *lines]))


def no_gpu() -> Scope:
    """Raise `Violation` at the end if any thread launched, allocated, copied or made a context.

    Nothing is refused. An exception from the block itself passes through unchanged.
    """
    return Scope(_opening)
