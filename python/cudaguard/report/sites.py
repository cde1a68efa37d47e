"""A site: one kind of call at one place, over all the processes that made it.

The log counts a site apart for each of the user's lines that reach it. Such a *pair* is a `Site`
too, with its own id.
"""

from array import array
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cudaguard._findings import Frame
from cudaguard.report.records import Record, frame_in, frame_of, optional

# In the order of the library's own enumerations, on which ids depend.
KINDS = (
    *("init", "context", "device", "memory", "prealloc", "transfer"),
    *("sync", "storm", "budget", "fork", "late_visibility", "out_of_memory"),
)
DIRECTIONS = ("host_to_device", "device_to_device", "device_to_host")

UNKNOWN = "unknown"
"""The kind of a site whose counts were read, but not its finding."""
STRICTNESS = {"deferred": 0, "logged": 1, "would_refuse": 2, "refused": 3}


def _frames(record: Record, name: str) -> tuple[Frame, ...]:
    frames: list[Any] = optional(record, name, list) or []
    return tuple(frame_of(frame) for frame in frames if type(frame) is dict)


class Former(NamedTuple):
    """Where the first releases would have placed a site."""

    id: str
    frame: Frame
    package_file: str


def _former(record: Record) -> Former | None:
    former = optional(record, "former", dict) or {}
    identifier, site = optional(former, "site_id", str), optional(former, "site", dict)
    if not (identifier and site):
        return None
    return Former(identifier, frame_of(site), optional(former, "package_file", str) or "")


@dataclass(frozen=True, slots=True)
class Finding:
    """What one `finding` line says."""

    kind: str = UNKNOWN
    action: str = "logged"
    frame: Frame = field(default_factory=Frame)
    api: str | None = None
    bytes: int = 0
    reason: str | None = None
    direction: str | None = None
    explicit: bool | None = None
    internal: bool | None = None
    hidden: bool | None = None
    work: str | None = None
    fails: bool = False
    python: tuple[Frame, ...] = ()
    native: tuple[Frame, ...] = ()
    imports: tuple[Frame, ...] = ()
    fix: str | None = None
    user_frame: Frame | None = None
    # The first releases logged none of the following.
    has_user_site: bool = False
    """Whether the field was there, even if null."""
    site_id: str | None = None
    package_file: str | None = None
    user_package_file: str | None = None
    former: Former | None = None
    is_repeated: bool = False
    """Whether it was written again after a rotation, which leaves its stacks out."""

    @property
    def line(self) -> Frame:
        return self.user_frame or self.frame

    @classmethod
    def of(cls, record: Record) -> "Finding":
        return cls(
            kind=record["kind"],
            action=record["action"],
            frame=frame_of(record["site"]),
            api=optional(record, "api", str),
            bytes=optional(record, "bytes", int) or 0,
            reason=optional(record, "reason", str),
            direction=optional(record, "direction", str),
            explicit=optional(record, "explicit", bool),
            internal=optional(record, "internal", bool),
            hidden=optional(record, "hidden", bool),
            work=optional(record, "work", str),
            fails=record.get("fails") is True,
            python=_frames(record, "python"),
            native=_frames(record, "native"),
            imports=_frames(record, "imports"),
            fix=optional(record, "fix", str),
            user_frame=frame_in(record, "user_site"),
            has_user_site="user_site" in record,
            site_id=optional(record, "site_id", str),
            package_file=optional(record, "package_file", str),
            user_package_file=optional(record, "user_package_file", str),
            former=_former(record),
            is_repeated=record.get("repeated") is True,
        )


@dataclass(slots=True)
class ByRank:
    """Columns with a row for each rank that hit a site, in rising order."""

    ranks: "array[int]" = field(default_factory=lambda: array("I"))
    counts: "array[float]" = field(default_factory=lambda: array("d"))
    seconds: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, rank: int, count: int, seconds: float) -> None:
        if self.ranks and self.ranks[-1] == rank:
            self.counts[-1] += count
            self.seconds[-1] += seconds
        else:
            self.ranks.append(rank)
            self.counts.append(count)
            self.seconds.append(seconds)


@dataclass(slots=True, eq=False)
class Site:
    id: str
    finding: Finding = field(default_factory=Finding)
    """The first one with the strictest action."""
    actions: set[str] = field(default_factory=set)
    devices: set[int] = field(default_factory=set)
    package_file: str = ""
    line_file: str = ""
    """The same for the user's line, if it has one."""
    processes: int = 0
    count: int = 0
    bytes: int = 0
    wait_seconds: float = 0.0
    estimated_seconds: float = 0.0
    """The cost in those processes that measured no wait."""
    saving_seconds: float = 0.0
    estimated_saving: float = 0.0
    """The part of that which comes from counts and sizes."""
    bounded_saving: float = 0.0
    """The part which is a whole wait, from a log that has no savings."""
    sampled: bool = False
    is_lower_bound: bool = False
    """Whether a process that hit it has written no final count."""
    by_rank: ByRank = field(default_factory=ByRank)

    @property
    def seconds(self) -> float:
        return self.wait_seconds + self.estimated_seconds

    @property
    def place(self) -> tuple[str, str | None, int | None]:
        frame = self.finding.frame
        return self.package_file, frame.function, frame.line or frame.offset

    @property
    def is_violation(self) -> bool:
        return self.finding.fails or self.finding.action in ("refused", "would_refuse")

    def note(self, record: Record) -> None:
        action, device = record["action"], record.get("device")
        if self._prefers(action, record.get("repeated") is True):
            self.finding = Finding.of(record)
        self.actions.add(action)
        if type(device) is int:
            self.devices.add(device)

    def absorb(self, other: "Site") -> None:
        """Takes in its findings, but not its counts."""
        if other.actions and self._prefers(other.finding.action, other.finding.is_repeated):
            self.finding = other.finding
        self.actions |= other.actions
        self.devices |= other.devices

    def _prefers(self, action: str, is_repeated: bool) -> bool:
        own = STRICTNESS.get(self.finding.action, 0), not self.finding.is_repeated
        return not self.actions or (STRICTNESS.get(action, 0), not is_repeated) > own

    def note_devices(self, devices: object) -> None:
        if type(devices) is list:
            self.devices.update(device for device in devices if type(device) is int)
