"""Where a block used the GPU."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from cudaguard._findings import Frame
from cudaguard._library import ask, process

MOST_SITES_SHOWN = 10

Sites = Counter[tuple[str, Frame]]


class Violation(AssertionError):
    """A block did what its scope forbids."""


def _so_far(table: str) -> Sites:
    recorded = ask(process, "guard_recorded_work")
    sites = Counter({("call", Frame()): recorded["unplaced"]})
    for record in sorted(recorded[table], key=lambda record: record["order"]):
        sites[record["first"]["kind"], Frame(**record["first"]["site"])] += record["count"]
    return sites


@contextmanager
def recording(table: str) -> Iterator[Sites]:
    """Yields counts by kind and site, which are filled in if the block ends normally."""
    before, sites = _so_far(table), Sites()
    process.guard_begin_recording()
    try:
        yield sites
    finally:
        process.guard_end_recording()
    sites.update(_so_far(table) - before)


def listing(heading: str, lines: list[str]) -> str:
    if len(lines) > MOST_SITES_SHOWN:
        lines = [*lines[:MOST_SITES_SHOWN], f"and {len(lines) - MOST_SITES_SHOWN} more"]
    return "\n  ".join([heading, *lines])
