"""Adding the processes up into one report."""

from collections import Counter
from dataclasses import dataclass

from cudaguard.report import cost, packages, processes
from cudaguard.report.processes import TOTAL_NAMES, Counts, Fate, Process
from cudaguard.report.reading import Logs
from cudaguard.report.records import Damage
from cudaguard.report.sites import Site


@dataclass
class Comparison:
    """What `--baseline` found, apart from the new sites."""

    known: int
    gone: list[Site]
    crowded: dict[str, tuple[int, int]]
    """By the id of a new site whose function had such sites already: how many then, and now."""


@dataclass
class Report:
    since: float | None
    files: int
    processes: list[Process]
    totals: dict[str, int]
    sites: list[Site]
    """The costliest first."""
    damage: Damage
    comparison: Comparison | None = None

    def ranks(self) -> list[int]:
        return sorted({process.rank for process in self.processes if process.rank is not None})

    def hosts(self) -> list[str]:
        return sorted({process.host for process in self.processes})

    def simulated(self) -> int:
        """How many of the processes ran on the simulator."""
        return sum(process.simulated for process in self.processes)

    def peak_bytes(self) -> int:
        return max((process.peak_bytes for process in self.processes), default=0)

    def with_fate(self, fate: Fate) -> list[Process]:
        return [process for process in self.processes if process.fate is fate]


def _add(process: Process, sites: dict[str, Site]) -> None:
    for identifier, count, size, wait, sampled in process.growth():
        site = sites.get(identifier) or sites.setdefault(identifier, Site(identifier))
        wait = 0.0 if process.simulated else wait  # the simulator's own time says nothing of a GPU
        estimate = 0.0 if wait else cost.estimate(site.finding.kind, count, size)
        site.processes += 1
        site.count += count
        site.bytes += size
        site.wait_seconds += wait
        site.estimated_seconds += estimate
        site.sampled |= sampled
        if process.rank is not None:
            site.by_rank.add(process.rank, count, wait + estimate)


def merge(logs: Logs) -> Report:
    """Uses the logs up: their tallies are let go as the sites' columns grow."""
    since = logs.since or 0.0
    recent = [process for process in processes.join(logs.pieces) if process.last_time >= since]
    logs.pieces.clear()
    recent.sort(key=lambda process: (process.rank is None, process.rank or 0))
    totals = Counter(dict.fromkeys(TOTAL_NAMES, 0))
    spent = Counts()
    for process in recent:
        _add(process, logs.sites)
        totals.update(process.totals())
        process.before = process.after = spent

    sites = sorted((site for site in logs.sites.values() if site.count), key=cost.costliest_first)
    for site in sites:
        site.package_file = packages.package_file(site.id, site.finding)
    return Report(logs.since, logs.files, recent, dict(totals), sites, logs.damage)
