"""Adding the processes up into one report."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cudaguard.report import cost, jobs, lines, packages, processes, start_up
from cudaguard.report.holders import Snapshot
from cudaguard.report.jobs import Job
from cudaguard.report.labels import Selection
from cudaguard.report.lines import Line
from cudaguard.report.processes import TOTAL_NAMES, Counts, Fate, Growth, Pairs, Process
from cudaguard.report.reading import Logs
from cudaguard.report.records import Damage
from cudaguard.report.sites import UNKNOWN, Site
from cudaguard.report.states import State, state_of


class Shortage(NamedTuple):
    """The latest failed allocation at one of the user's lines."""

    pair: Site
    process: Process
    last_time: float
    snapshot: Snapshot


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
    crowded: dict[Site, tuple[int, int]]
    """By a new pair whose function had such sites already: how many then, and now."""
    grown: list[Grown] = field(default_factory=list)


@dataclass
class Report:
    since: float | None
    now: float
    """The time at which states are judged."""
    selection: Selection
    files: int
    processes: list[Process]
    totals: dict[str, int]
    sites: list[Site]
    """The costliest first."""
    lines: list[Line]
    """The largest saving first."""
    site_of: dict[Site, Site]
    """Of each pair."""
    shortages: list[Shortage]
    """The most frequent first."""
    jobs: list[Job]
    everyone: Job
    """All its processes. In a section it is named by the label's value."""
    damage: Damage
    sections: list["Report"] = field(default_factory=list)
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
        return self.everyone.memory.peak_bytes

    def in_state(self, state: State) -> list[Process]:
        return [process for process in self.processes if state_of(process, self.now) is state]

    @functools.cached_property
    def has_several_users(self) -> bool:
        return len({process.user for process in self.processes}) > 1

    @functools.cached_property
    def package_files(self) -> dict[str | None, str]:
        """By the whole path, for the frames that come without theirs."""
        files = {pair.finding.frame.file: pair.package_file for pair in self.site_of}
        return files | {pair.finding.line.file: pair.line_file for pair in self.site_of}

    def with_fate(self, fate: Fate) -> list[Process]:
        return [process for process in self.processes if process.fate is fate]


def _own_pairs(members: Sequence[Process], logs: Logs) -> dict[str, Site]:
    """A new `Site` for each id that these processes hit, as their own findings describe it."""
    hit: dict[int, tuple[Pairs, set[str]]] = {}
    for process in members:
        for noted in process.pairs:
            hit.setdefault(id(noted), (noted, set()))[1].update(process.after.tallies)
    pairs = Pairs()
    for noted, identifiers in hit.values():
        for identifier in sorted(identifiers):
            pairs[identifier].absorb(noted[identifier])
    for pair in pairs.values():
        if not pair.actions:  # its finding is lost, but another process may have named it
            others = (noted[pair.id] for noted in logs.pairs.values() if pair.id in noted)
            pair.absorb(next((other for other in others if other.actions), pair))
        packages.name_files(pair)
    return pairs


def _sites_of(pairs: Iterable[Site]) -> dict[Site, Site]:
    """The site of each pair."""
    sites, site_of = Pairs(), {}
    for pair in pairs:
        site = site_of[pair] = sites[pair.finding.site_id or pair.id]
        site.package_file = site.package_file or pair.package_file
        site.absorb(pair)
    return site_of


def _add_cost(pair: Site, site: Site, growth: Growth, process: Process) -> float:
    wait = 0.0 if process.simulated else growth.wait  # the simulator's time says nothing of a GPU
    estimate = 0.0 if wait else cost.estimate(pair.finding.kind, growth.calls, growth.bytes)
    for each in (pair, site):
        each.count += growth.calls
        each.bytes += growth.bytes
        each.wait_seconds += wait
        each.estimated_seconds += estimate
    if growth.sampled:
        pair.sampled = site.sampled = True
    if process.fate is not Fate.ENDED:
        pair.is_lower_bound = site.is_lower_bound = True
    return wait + estimate


class _Place(NamedTuple):
    """Where the counts of one user's id go."""

    pair: Site
    site: Site
    line: Line
    wait_id: str | None
    """For a transfer, the wait at the same site."""


class _Sums:
    def __init__(self, members: list[Process], logs: Logs, now: float) -> None:
        self._members, self._logs, self._now = members, logs, now
        by_user = defaultdict(list)
        for process in members:
            by_user[process.user].append(process)
        pairs = {user: list(_own_pairs(own, logs).values()) for user, own in by_user.items()}
        self._site_of = _sites_of(itertools.chain(*pairs.values()))
        self._places = {user: self._places_of(own, user) for user, own in pairs.items()}
        self._shortages: dict[Site, Shortage] = {}

    def _places_of(self, pairs: list[Site], user: str) -> dict[str, _Place]:
        line_of = lines.by_pair(pairs, user)
        waits = {(line_of[p.id], p.place): p.id for p in pairs if p.finding.kind == "sync"}
        places = {}
        for pair in pairs:
            line = line_of[pair.id]
            wait_id = waits.get((line, pair.place)) if pair.finding.kind == "transfer" else None
            places[pair.id] = _Place(pair, self._site_of[pair], line, wait_id)
        return places

    def add(self, process: Process, growths: list[Growth], early: set[str]) -> None:
        places, rank, tallies = self._places[process.user], process.rank, process.after.tallies
        sites, own_lines = set(), set()
        process.saving_seconds, process.out_of_memory = 0.0, 0
        for growth in growths:
            pair, site, line, wait_id = places[growth.id]
            sites.add(site)
            own_lines.add(line)
            seconds, is_in_a_wait = _add_cost(pair, site, growth, process), wait_id in tallies
            saving = cost.add_saving(pair, growth, process, is_in_a_wait)
            process.saving_seconds += saving
            if growth.id not in early or pair.finding.kind not in start_up.FOLDED_KINDS:
                line.is_start_up = False
            if rank is not None:
                site.by_rank.add(rank, growth.calls, seconds)
                line.by_rank.add(rank, 0 if is_in_a_wait else growth.calls, saving)
            if growth.id in process.snapshots:
                self._add_shortage(pair, growth, process)
        for site in sites:
            site.processes += 1
        for line in own_lines:
            line.processes += 1
            line.run_seconds += process.run_seconds
            if process.first_time < line.first_start:
                line.first_start = process.first_time

    def _add_shortage(self, pair: Site, growth: Growth, process: Process) -> None:
        snapshot = process.snapshots[growth.id]
        process.out_of_memory += growth.calls if snapshot.failed else 0
        shortage = Shortage(pair, process, growth.last_time or snapshot.time, snapshot)
        if shortage.last_time >= self._shortages.get(pair, shortage).last_time:
            self._shortages[pair] = shortage

    def _lines(self) -> list[Line]:
        every = (place.line for places in self._places.values() for place in places.values())
        hit = [line for line in dict.fromkeys(every) if line.processes]
        for line in hit:
            line.pairs = [pair for pair in line.pairs if pair.count]
            line.pairs.sort(key=lambda pair: (-pair.saving_seconds, *cost.costliest_first(pair)))
            line.is_start_up &= not line.is_violation
        return sorted(hit, key=lines.largest_saving_first)

    def report(self) -> Report:
        logs, members = self._logs, self._members
        sites = (site for site in set(self._site_of.values()) if site.count)
        return Report(
            since=logs.since,
            now=self._now,
            selection=logs.selection,
            files=logs.files,
            processes=members,
            totals={name: sum(p.totals[name] for p in members) for name in TOTAL_NAMES},
            sites=sorted(sites, key=cost.costliest_first),
            lines=self._lines(),
            site_of=self._site_of,
            shortages=sorted(self._shortages.values(), key=lambda s: (-s.pair.count, s.pair.id)),
            jobs=jobs.grouped(members, self._now),
            everyone=jobs.together((), members, self._now),
            damage=logs.damage,
        )


def merge(logs: Logs, now: float | None = None) -> Report:
    """Uses the logs up: their tallies are let go as the sites' columns grow."""
    since, selection = logs.since or 0.0, logs.selection
    now = logs.time if now is None else now
    recent = [process for process in processes.join(logs.pieces) if process.last_time >= since]
    logs.pieces.clear()
    selection.warn_of_misses(recent)
    recent = [process for process in recent if selection.matches(process)]
    recent.sort(key=lambda process: (process.rank is None, process.rank or 0))
    members = defaultdict(list)
    for process in recent if selection.by else []:
        members[selection.section_of(process)].append(process)
    whole, spent = _Sums(recent, logs, now), Counts()
    sections = {value: _Sums(own, logs, now) for value, own in members.items()}
    for process in recent:
        process.run_seconds = max(process.last_time - max(process.first_time, since), 0.0)
        process.totals = process.growth_of_totals()
        growths = list(process.growth(since))
        early = start_up.stopped_early(process, growths)
        if sections:
            sections[selection.section_of(process)].add(process, growths, early)
        whole.add(process, growths, early)
        process.before = process.after = spent
        process.first_calls = {}
    report = whole.report()
    parts = {value: sums.report() for value, sums in sections.items()}
    for value in sorted(parts, key=lambda value: (-parts[value].everyone.saving_seconds, value)):
        parts[value].everyone.name = ((selection.by or "", value),)
        report.sections.append(parts[value])
    return report
