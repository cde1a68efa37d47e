"""Groups of rows, and the sums over them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

from cudaguard.report.read.fields import T
from cudaguard.report.read.findings import Finding
from cudaguard.report.read.processes import Process, ranks_of
from cudaguard.report.table.rows import Row

Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def total(column: str) -> "cached_property[Any]":
    """A group's property that adds up one column of its rows."""
    return cached_property(lambda group: sum(map(attrgetter(column), group.rows)))


@dataclass(frozen=True, eq=False)
class Group:
    """The rows of one id, one site, one line or one job."""

    rows: Sequence[Row]

    calls = total("tally.calls")
    bytes = total("tally.bytes")
    wait_seconds = total("wait")
    cost_seconds = total("cost")
    saving_seconds = total("saving")

    def distinct(self, column: str) -> list[Any]:
        return list(dict.fromkeys(map(attrgetter(column), self.rows)))

    @cached_property
    def finding(self) -> Finding:
        """The group's first finding among those with the strictest action."""
        findings: list[Finding] = self.distinct("finding")
        return max(findings, key=Finding.weight)

    @cached_property
    def processes(self) -> Sequence[Process]:
        return self.distinct("process")

    @cached_property
    def run_seconds(self) -> float:
        return sum(process.run_seconds for process in self.processes)

    @cached_property
    def saving_basis(self) -> str:
        """`measured`, unless more than a hundredth of the saving is a `bound` or an `estimate`."""
        for basis in ("bound", "estimate"):
            if sum(r.saving for r in self.rows if r.basis == basis) > self.saving_seconds / 100:
                return basis
        return "measured"

    @cached_property
    def is_start_up(self) -> bool:
        return all(self.distinct("is_start_up"))

    @cached_property
    def is_lower_bound(self) -> bool:
        """Whether one of its processes has written no final count."""
        return not all(process.has_end for process in self.processes)

    @property
    def is_estimated(self) -> bool:
        return any(self.distinct("tally.estimated"))

    @property
    def actions(self) -> list[str]:
        return sorted(set().union(*self.distinct("finding.actions")))

    @cached_property
    def devices(self) -> list[int]:
        firsts = (device for device in self.distinct("finding.device") if device is not None)
        return sorted(set(firsts).union(*self.distinct("tally.devices")))

    @cached_property
    def ranks(self) -> list[int]:
        return ranks_of(self.processes)

    def by_rank(self, column: str) -> dict[int, Any]:
        sums, value = dict.fromkeys(self.ranks, 0), attrgetter(column)
        for row in self.rows:
            if (rank := row.process.start.rank) is not None:
                sums[rank] += value(row)
        return sums

    def costliest_first(self) -> tuple[Any, ...]:
        finding = self.finding
        return -self.cost_seconds, not finding.is_violation, -self.bytes, -self.calls, finding.id


def groups_by(rows: Iterable[Row], column: str) -> list[Group]:
    return [Group(own) for own in grouped(rows, attrgetter(column)).values()]
