"""Records the lines at which a block used the GPU."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from cudaguard import _library
from cudaguard._findings import Frame, shortened
from cudaguard._library import ask, process

MOST_SITES_SHOWN = 10

Sites = Counter[tuple[str, Frame]]


class Violation(AssertionError):
    """A block did what its scope forbids."""


@dataclass(frozen=True)
class Beneath(Frame):
    """The user's line, for a call that a library made on its behalf at the frame `inside`."""

    inside: Frame = field(default_factory=Frame)

    def __str__(self) -> str:
        return f"{super().__str__()}, inside {shortened(self.inside, os.devnull)}"


def _place(record: dict[str, Any]) -> Frame:
    site = Frame(**record["site"])
    if record["user_site"] in (None, record["site"]):
        return site
    return Beneath(**record["user_site"], inside=site)


# The library reports each call only once, so it is added to the totals and to every open block.
_totals = {"sites": Sites(), "spending": Sites(), "uncomputed": Sites()}
_open_blocks: dict[int, tuple[str, Sites]] = {}


def _collect() -> None:
    recorded = ask(process, "guard_take_recorded_work")
    for table, sites in [*_totals.items(), *_open_blocks.values()]:
        if recorded["unplaced"] and table != "uncomputed":
            sites["call", Frame()] += recorded["unplaced"]
        for record in recorded[table]:
            sites[record["kind"], _place(record)] += record["count"]


def _so_far(table: str) -> Sites:
    with _library.lock:
        _collect()
        return _totals[table].copy()


@contextmanager
def recording(table: str) -> Iterator[Sites]:
    """Yields counts by kind and place, which are complete when the block ends."""
    sites = Sites()
    with _library.lock:
        _collect()
        _open_blocks[id(sites)] = table, sites
    process.guard_begin_recording()
    try:
        yield sites
    finally:
        process.guard_end_recording()
        with _library.lock:
            _collect()
            del _open_blocks[id(sites)]


def listing(heading: str, lines: list[str]) -> str:
    if len(lines) > MOST_SITES_SHOWN:
        lines = [*lines[:MOST_SITES_SHOWN], f"and {len(lines) - MOST_SITES_SHOWN} more"]
    return "\n  ".join([heading, *lines])
