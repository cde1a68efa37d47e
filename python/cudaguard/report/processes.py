"""Processes and their running totals, put together from the pieces that the files hold."""

import enum
import itertools
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cudaguard.report.gauges import Gauges
from cudaguard.report.history import History
from cudaguard.report.holders import Snapshot
from cudaguard.report.sites import Site

# Packed, because a large job has a million of them; packing also checks the types.
# The fields are count, bytes, wait_seconds, saving_seconds (or NOT_LOGGED), last_time (or 0),
# estimated, and whether a `count` line gave them.
TALLY = struct.Struct("=QQddd??")
NOT_LOGGED = -1.0
TOTAL_NAMES = ("launches", "allocations", "syncs", "transfers", "violations", "dropped")
TOTALS = struct.Struct(f"={len(TOTAL_NAMES)}Q")

# Exit handlers can still make findings after the `end` line.
SECONDS_TO_EXIT = 60


class Pairs(dict[str, Site]):
    """What the findings of some processes say of each id. It holds no counts."""

    def __missing__(self, identifier: str) -> Site:
        return self.setdefault(identifier, Site(identifier))


class Fate(enum.Enum):
    ENDED = enum.auto()
    NEVER_ENDED = enum.auto()
    REPLACED = enum.auto()
    """Its pid wrote another `start` under the same parent, as after exec."""


class Growth(NamedTuple):
    """What one process added to one of the log's ids within the window."""

    id: str
    calls: int
    bytes: int
    wait: float
    saving: float | None
    last_time: float
    sampled: bool


def _progress(tally: bytes) -> tuple[bool, int]:
    count, *_, counted = TALLY.unpack(tally)
    return counted, count


@dataclass(slots=True)
class Counts:
    """The last running totals within a span of time."""

    tallies: dict[str, bytes] = field(default_factory=dict)
    totals: bytes | None = None

    def absorb(self, other: "Counts", other_is_later: bool) -> None:
        for identifier, tally in other.tallies.items():
            own = self.tallies.get(identifier)
            # A `count` line beats a finding's single call, whichever came first.
            if own is None or (*_progress(tally), other_is_later) > (*_progress(own), False):
                self.tallies[identifier] = tally
        if other.totals and (other_is_later or not self.totals):
            self.totals = other.totals


@dataclass(slots=True, eq=False)
class Process:
    host: str
    pid: int
    log: str
    first_time: float
    last_time: float
    has_start: bool = False
    is_identified: bool = False
    """Whether its `start` says when it first started, and so is known again after a rotation."""
    ppid: int | None = None
    rank: int | None = None
    program: str | None = None
    simulated: bool = False
    simulated_times: bool = False
    """Whether its simulated kernels were given durations."""
    labels: dict[str, str] = field(default_factory=dict)
    interval: float | None = None
    """Between its heartbeats, if it has any."""
    gone_by: float = float("inf")
    """When this machine was found to have no such process."""
    fate: Fate = Fate.NEVER_ENDED
    gauges: Gauges = Gauges()  # noqa: RUF009 (immutable)
    gauges_time: float = 0.0
    histories: list[History] = field(default_factory=list)
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    """The latest of each id whose allocations failed."""
    pairs: list[Pairs] = field(default_factory=list)
    """Where its findings were noted."""
    before: Counts = field(default_factory=Counts)
    """Up to the time that `--since` names."""
    after: Counts = field(default_factory=Counts)
    first_calls: dict[str, float] = field(default_factory=dict)
    # Merging fills these in, for the time since `--since`.
    run_seconds: float = 0.0
    saving_seconds: float = 0.0
    out_of_memory: int = 0
    totals: dict[str, int] = field(default_factory=dict)

    @property
    def user(self) -> str:
        return self.labels.get("user", "")

    @property
    def script(self) -> str:
        return self.labels.get("script") or (self.program or "").rpartition("/")[2]

    def absorb(self, piece: "Process") -> None:
        is_later = piece.last_time >= self.last_time
        self.before.absorb(piece.before, is_later)
        self.after.absorb(piece.after, is_later)
        self.first_calls = piece.first_calls | self.first_calls
        self.last_time = max(self.last_time, piece.last_time)
        self.gone_by = min(self.gone_by, piece.gone_by)
        if piece.gauges_time >= self.gauges_time:
            self.gauges, self.gauges_time = piece.gauges, piece.gauges_time
        self.histories += piece.histories
        self.pairs += [pairs for pairs in piece.pairs if pairs is not self.pairs[0]]
        for identifier, snapshot in piece.snapshots.items():
            if snapshot.time >= self.snapshots.get(identifier, snapshot).time:
                self.snapshots[identifier] = snapshot
        if piece.fate is Fate.ENDED:
            self.fate = Fate.ENDED

    def growth(self, since: float) -> Iterator[Growth]:
        before = self.before.tallies
        for identifier, tally in self.after.tallies.items():
            count, size, wait, saving, last_time, sampled, counted = TALLY.unpack(tally)
            has_saving = saving != NOT_LOGGED
            if counted and identifier in before:
                old_count, old_size, old_wait, old_saving, *_ = TALLY.unpack(before[identifier])
                count, size, wait = count - old_count, size - old_size, wait - old_wait
                saving -= max(old_saving, 0.0)
            if count > 0 and not 0 < last_time < since:  # a rotation repeats older counts
                saving = max(saving, 0.0) if has_saving else None
                size, wait = max(size, 0), max(wait, 0.0)
                yield Growth(identifier, count, size, wait, saving, last_time, sampled)

    def growth_of_totals(self) -> dict[str, int]:
        zeros = bytes(TOTALS.size)
        old, new = (TOTALS.unpack(counts.totals or zeros) for counts in (self.before, self.after))
        return {name: max(b - a, 0) for name, a, b in zip(TOTAL_NAMES, old, new, strict=True)}


def _owner(piece: Process, earlier: list[Process]) -> Process | None:
    """Which of the processes that had its pid a piece belongs to, if any."""
    if not earlier:
        return None
    latest = earlier[-1]
    if piece.has_start:
        # A parent can die between two files.
        names = ["first_time"] if piece.is_identified else ["first_time", "ppid", "rank", "program"]
        return latest if all(getattr(piece, n) == getattr(latest, n) for n in names) else None
    if piece.fate is not Fate.ENDED and piece.first_time <= latest.last_time + SECONDS_TO_EXIT:
        return latest
    if piece.last_time == latest.last_time:
        return latest
    return next((process for process in reversed(earlier) if process.fate is not Fate.ENDED), None)


def join(pieces: Iterable[Process]) -> Iterator[Process]:
    """Joins what rotation has split, and counts a copy of a log once."""
    ordered = sorted(
        pieces, key=lambda p: (p.host, p.pid, p.first_time, not p.has_start, p.last_time)
    )
    for _, same_pid in itertools.groupby(ordered, lambda piece: (piece.host, piece.pid)):
        processes: list[Process] = []
        for piece in same_pid:
            if owner := _owner(piece, processes):
                owner.absorb(piece)
            else:
                processes.append(piece)
        for old, new in itertools.pairwise(processes):
            alike = (old.log, old.ppid, old.rank) == (new.log, new.ppid, new.rank)
            if alike and new.has_start and old.fate is Fate.NEVER_ENDED:
                old.fate = Fate.REPLACED
        yield from processes
