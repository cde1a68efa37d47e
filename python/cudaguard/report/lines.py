"""A user's line, with every site that was reached through it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from cudaguard._findings import Frame
from cudaguard.report.sites import ByRank, Site

# Functions that can share a line with the one that they are written in.
ANONYMOUS = ("<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>")


@dataclass(slots=True, eq=False)
class Line:
    """It is a site instead where no frame is the user's."""

    user: str
    pairs: list[Site] = field(default_factory=list)
    """The log's own entries: one for each kind of call at each site. The largest saving first."""
    processes: int = 0
    run_seconds: float = 0.0
    """How long those processes ran, summed."""
    first_start: float = float("inf")
    by_rank: ByRank = field(default_factory=ByRank)
    is_start_up: bool = True

    @property
    def frame(self) -> Frame:
        return self.pairs[0].finding.line

    @property
    def package_file(self) -> str:
        return self.pairs[0].line_file

    @property
    def is_users(self) -> bool:
        return self.pairs[0].finding.user_frame is not None

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(pair.finding.kind for pair in self.pairs))

    @property
    def devices(self) -> list[int]:
        return sorted(set().union(*(pair.devices for pair in self.pairs)))

    @property
    def is_violation(self) -> bool:
        return any(pair.is_violation for pair in self.pairs)

    @property
    def saving_seconds(self) -> float:
        return sum(pair.saving_seconds for pair in self.pairs)

    @property
    def saving_basis(self) -> str:
        """`measured`, unless more than a hundredth of it is an `estimate` or a `bound`."""
        noticeable = self.saving_seconds / 100
        if sum(pair.bounded_saving for pair in self.pairs) > noticeable:
            return "bound"
        estimated = sum(pair.estimated_saving for pair in self.pairs)
        return "estimate" if estimated > noticeable else "measured"

    @property
    def count(self) -> int:
        """Its transfers and waits, a copy that waits being one call; or else its other calls."""
        by_site: dict[Hashable, Counter[str]] = defaultdict(Counter)
        for pair in self.pairs:
            by_site[pair.place][pair.finding.kind] += pair.count
        stalls = sum(max(kinds["transfer"], kinds["sync"]) for kinds in by_site.values())
        return stalls or sum(max(kinds.values()) for kinds in by_site.values())

    def calls(self) -> list[list[Site]]:
        """Its pairs, with a transfer and its wait together. The transfer comes first."""
        waits = {(p.place, p.count): p for p in self.pairs if p.finding.kind == "sync"}
        calls = {pair: [pair] for pair in self.pairs}
        for pair in self.pairs:
            if pair.finding.kind == "transfer" and (
                wait := waits.pop((pair.place, pair.count), None)
            ):
                calls[wait] = [*calls.pop(pair), wait]
        return sorted(calls.values(), key=lambda call: -sum(pair.saving_seconds for pair in call))


def by_pair(pairs: Iterable[Site], user: str) -> dict[str, Line]:
    """The line of each pair, by its id."""
    lines: dict[str, Line] = {}
    by_name: dict[Hashable, Line] = defaultdict(lambda: Line(user))
    by_path: dict[Hashable, Line] = {}
    for pair in sorted(pairs, key=lambda pair: pair.finding.line.function in ANONYMOUS):
        frame = pair.finding.line
        name = pair.line_file, frame.function, frame.line or frame.offset
        line = by_path.get((frame.file, frame.line)) if frame.function in ANONYMOUS else None
        line = lines[pair.id] = line or by_name[pair.id if frame == Frame() else name]
        by_path.setdefault((frame.file, frame.line), line)
        line.pairs.append(pair)
    return lines


def largest_saving_first(line: Line) -> tuple[float, bool, int, int, str, str]:
    size = sum(pair.bytes for pair in line.pairs)
    return (
        -line.saving_seconds,
        not line.is_violation,
        -size,
        -line.count,
        line.pairs[0].id,
        line.user,
    )
