"""Processes, put together from the pieces that the files hold."""

import enum
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cudaguard.report.read.fields import Place, T
from cudaguard.report.read.findings import Finding, Snapshot
from cudaguard.report.read.history import History
from cudaguard.report.read.tallies import Counts

# Exit handlers can still make findings after the `end` line.
SECONDS_TO_EXIT = 60


class State(enum.Enum):
    """The state of a process. The most urgent states come first."""

    STUCK = "stuck"
    DEAD = "dead"
    UNKNOWN = "unknown"
    """It never ended, and its log has no heartbeat to tell why."""
    IDLE = "idle"
    RUNNING = "running"
    ENDED = "ended"


LIVE = (State.STUCK, State.IDLE, State.RUNNING)


class Waiting(NamedTuple):
    place: Place
    api: str | None = None
    seconds: float = 0.0


class Gauges(NamedTuple):
    """What a process's last `totals` line says, apart from its counts."""

    time: float = 0.0
    peak_bytes: int | None = None
    held_bytes: int | None = None
    total_held_bytes: int | None = None
    used_bytes: int | None = None
    peak_used_bytes: int | None = None
    idle_seconds: float = 0.0
    pinned_bytes: int | None = None
    peak_pinned_bytes: int | None = None
    contexts: int | None = None
    launched_on: tuple[int, ...] = ()
    waiting: Waiting | None = None
    heartbeat: bool = False

    @property
    def on_all_devices(self) -> int:
        return self.total_held_bytes or self.held_bytes or 0


class Start(NamedTuple):
    """What a process's `start` line says."""

    started: float | None = None
    """When the process first started, which identifies it after a rotation."""
    ppid: int | None = None
    rank: int | None = None
    program: str | None = None
    run: str | None = None
    labels: dict[str, str] = {}  # noqa: RUF012 (never changed)
    interval_seconds: float | None = None
    simulated: bool = False
    simulated_times: bool = False
    simulated_values: str | None = None
    needs_context: bool = False
    """Whether its settings allow the GPU, and watch calls that only a context can make."""


@dataclass(slots=True, eq=False)
class Process:
    host: str
    pid: int
    log: str
    first_time: float
    last_time: float
    histories: list[History]
    start: Start = Start()  # noqa: RUF009 (immutable)
    has_start: bool = False
    has_end: bool = False
    is_replaced: bool = False
    """Whether its pid wrote another `start` under the same parent, as after exec."""
    is_alive: bool | None = None
    """Known only for a process of this machine and container."""
    exception: tuple[str, Place] | None = None
    gauges: Gauges = Gauges()  # noqa: RUF009
    findings: dict[str, Finding] = field(default_factory=dict)
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    memory: dict[tuple[str, int], Snapshot] = field(default_factory=dict)
    """The latest `memory` line for each device, by its `when`: `now` or `peak`."""
    first_calls: dict[str, float] = field(default_factory=dict)
    before: Counts = field(default_factory=Counts)
    """The counts up to the time that `--since` names."""
    after: Counts = field(default_factory=Counts)
    # These are filled in once all files have been read.
    state: State = State.UNKNOWN
    run_seconds: float = 0.0
    totals: dict[str, int] = field(default_factory=dict)

    def label(self, name: str) -> str:
        """Returns a label's value, or an empty string. The host and rank serve as labels too."""
        if name in self.start.labels:
            return self.start.labels[name]
        if name == "rank" and self.start.rank is not None:
            return str(self.start.rank)
        return self.host if name == "host" else ""

    @property
    def script(self) -> str:
        return self.label("script") or (self.start.program or "").rpartition("/")[2]

    def held_samples(self) -> Iterator[tuple[float, float]]:
        """Yields each sample's time, and the most bytes that were held since the one before."""
        return (pair for one in self.histories for pair in zip(one.times, one.held, strict=True))

    def held_at(self, time: float) -> float:
        if not self.first_time <= time <= self.last_time + (self.start.interval_seconds or 0):
            return 0
        samples = self.held_samples()
        later = min((s for s in samples if s[0] >= time), default=None)  # it covers up to its time
        return later[1] if later else self.gauges.held_bytes or 0

    def note(self, finding: Finding) -> None:
        if (known := self.findings.setdefault(finding.id, finding)) is not finding:
            best, both = max(known, finding, key=Finding.weight), known.actions | finding.actions
            self.findings[best.id] = best if best.actions == both else replace(best, actions=both)

    def absorb(self, piece: "Process") -> None:
        is_later = piece.last_time >= self.last_time
        self.before.absorb(piece.before, is_later)
        self.after.absorb(piece.after, is_later)
        self.first_calls = piece.first_calls | self.first_calls
        self.last_time = max(self.last_time, piece.last_time)
        self.has_end |= piece.has_end
        self.exception = self.exception or piece.exception
        self.gauges = max(piece.gauges, self.gauges, key=lambda gauges: gauges.time)
        self.histories += piece.histories
        for finding in piece.findings.values():
            self.note(finding)
        _keep_latest(self.snapshots, piece.snapshots)
        _keep_latest(self.memory, piece.memory)


def ranks_of(processes: Iterable[Process]) -> list[int]:
    return sorted({p.start.rank for p in processes if p.start.rank is not None})


def _keep_latest(own: dict[T, Snapshot], more: dict[T, Snapshot]) -> None:
    own.update({key: new for key, new in more.items() if new.time >= own.get(key, new).time})


def _owner(piece: Process, earlier: list[Process]) -> Process | None:
    """Which of the processes that had its pid a piece belongs to, if any."""
    if not earlier:
        return None
    latest = earlier[-1]
    if piece.has_start:
        is_alike = piece.start.started is not None or piece.start == latest.start
        return latest if is_alike and piece.first_time == latest.first_time else None
    if not piece.has_end and piece.first_time <= latest.last_time + SECONDS_TO_EXIT:
        return latest
    if piece.last_time == latest.last_time:
        return latest
    return next((process for process in reversed(earlier) if not process.has_end), None)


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
            then, now = ((p.log, p.start.ppid, p.start.rank, p.start.run) for p in (old, new))
            old.is_replaced = then == now and new.has_start and not old.has_end
        yield from processes
