"""Adding the processes up into one report."""

from collections import Counter
from dataclasses import dataclass, field

from cudaguard.report import cost, lines, packages, processes, start_up
from cudaguard.report.lines import Line
from cudaguard.report.processes import TOTAL_NAMES, Counts, Fate, Growth, Process
from cudaguard.report.reading import Logs
from cudaguard.report.records import Damage
from cudaguard.report.sites import STRICTNESS, UNKNOWN, Site


@dataclass
class Grown:
    what: str
    then: int
    now: int
    site: Site | None = None
    """For calls, where they are."""


@dataclass
class Comparison:
    """What `--baseline` found, apart from the new sites."""

    known: int
    gone: list[Site]
    crowded: dict[str, tuple[int, int]]
    """By the id of a new pair whose function had such sites already: how many then, and now."""
    grown: list[Grown] = field(default_factory=list)


@dataclass
class Report:
    since: float | None
    files: int
    processes: list[Process]
    totals: dict[str, int]
    sites: list[Site]
    """The costliest first."""
    lines: list[Line]
    """The largest saving first."""
    site_of: dict[str, Site]
    """By a pair's id."""
    damage: Damage
    comparison: Comparison | None = None
    shows_all: bool = False

    def pairs(self) -> list[Site]:
        return [pair for line in self.lines for pair in line.pairs]

    def has_user_sites(self) -> bool:
        named = (pair.finding for pair in self.pairs() if pair.finding.kind != UNKNOWN)
        return all(finding.has_user_site for finding in named)

    def lines_shown(self) -> list[Line]:
        if self.shows_all or self.comparison:
            return self.lines
        return [line for line in self.lines if not line.is_start_up]

    def lines_folded(self) -> list[Line]:
        if self.shows_all or self.comparison:
            return []
        return [line for line in self.lines if line.is_start_up]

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


def _sites_of(pairs: list[Site]) -> dict[str, Site]:
    """The site of each pair, by its id."""
    sites: dict[str, Site] = {}
    site_of = {}
    for pair in pairs:
        identifier = pair.finding.site_id or pair.id
        first = Site(identifier, pair.finding, package_file=pair.package_file)
        site = site_of[pair.id] = sites.setdefault(identifier, first)
        if STRICTNESS.get(pair.finding.action, 0) > STRICTNESS.get(site.finding.action, 0):
            site.finding = pair.finding
        site.actions |= pair.actions
        site.devices |= pair.devices
    return site_of


def _add_cost(site: Site, growth: Growth, process: Process) -> float:
    wait = 0.0 if process.simulated else growth.wait  # the simulator's time says nothing of a GPU
    estimate = 0.0 if wait else cost.estimate(site.finding.kind, growth.calls, growth.bytes)
    site.count += growth.calls
    site.bytes += growth.bytes
    site.wait_seconds += wait
    site.estimated_seconds += estimate
    site.sampled |= growth.sampled
    return wait + estimate


class _Sums:
    def __init__(self, logs: Logs) -> None:
        self._pairs, self._since = logs.pairs, logs.since or 0.0
        pairs = list(logs.pairs.values())
        for pair in pairs:
            packages.name_files(pair)
        self.site_of, self._line_of = _sites_of(pairs), lines.by_pair(pairs)
        waits = {(self._line_of[p.id], p.place): p.id for p in pairs if p.finding.kind == "sync"}
        self._wait_of = {
            pair.id: waits.get((self._line_of[pair.id], pair.place))
            for pair in pairs
            if pair.finding.kind == "transfer"
        }

    def add(self, process: Process) -> None:
        growths = list(process.growth())
        early = start_up.stopped_early(process, growths)
        for growth in growths:
            pair, site = self._pairs[growth.id], self.site_of[growth.id]
            line = self._line_of[growth.id]
            _add_cost(pair, growth, process)
            seconds = _add_cost(site, growth, process)
            is_in_a_wait = self._wait_of.get(growth.id) in process.after.tallies
            saving = cost.add_saving(pair, growth, process.simulated, is_in_a_wait)
            line.is_start_up &= growth.id in early and pair.finding.kind in start_up.FOLDED_KINDS
            if process.rank is not None:
                site.by_rank.add(process.rank, growth.calls, seconds)
                line.by_rank.add(process.rank, 0 if is_in_a_wait else growth.calls, saving)
        for site in {self.site_of[growth.id] for growth in growths}:
            site.processes += 1
        for line in {self._line_of[growth.id] for growth in growths}:
            line.processes += 1
            line.run_seconds += process.last_time - max(process.first_time, self._since)
            line.first_start = min(line.first_start, process.first_time)

    def sites(self) -> list[Site]:
        hit = (site for site in set(self.site_of.values()) if site.count)
        return sorted(hit, key=cost.costliest_first)

    def lines(self) -> list[Line]:
        hit = [line for line in set(self._line_of.values()) if line.processes]
        for line in hit:
            line.pairs = [pair for pair in line.pairs if pair.count]
            line.pairs.sort(key=lambda pair: (-pair.saving_seconds, *cost.costliest_first(pair)))
            line.is_start_up &= not line.is_violation
        return sorted(hit, key=lines.largest_saving_first)


def merge(logs: Logs) -> Report:
    """Uses the logs up: their tallies are let go as the sites' columns grow."""
    since = logs.since or 0.0
    recent = [process for process in processes.join(logs.pieces) if process.last_time >= since]
    logs.pieces.clear()
    recent.sort(key=lambda process: (process.rank is None, process.rank or 0))
    for process in recent:
        for identifier in process.after.tallies.keys() - logs.pairs.keys():
            logs.pair(identifier)
    sums, spent = _Sums(logs), Counts()
    totals = Counter(dict.fromkeys(TOTAL_NAMES, 0))
    for process in recent:
        sums.add(process)
        totals.update(process.totals())
        process.before = process.after = spent
        process.first_calls = {}
    return Report(
        logs.since,
        logs.files,
        recent,
        dict(totals),
        sums.sites(),
        sums.lines(),
        sums.site_of,
        logs.damage,
    )
