"""Comparing a report with an older one, across edits that move lines."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from cudaguard.report.merging import Comparison, Report
from cudaguard.report.sites import UNKNOWN, Site


def _position(site: Site) -> int:
    return site.finding.frame.line or site.finding.frame.offset or 0


def _by_function(sites: Iterable[Site]) -> dict[Hashable, list[Site]]:
    groups: dict[Hashable, list[Site]] = defaultdict(list)
    for site in sorted(sites, key=_position):
        finding = site.finding
        function = site.id if finding.kind == UNKNOWN else finding.frame.function
        groups[finding.kind, finding.direction, site.package_file, function].append(site)
    return groups


def _likeliest_shift(old: list[Site], new: list[Site]) -> int:
    """By how many lines the function has moved."""
    positions = set(map(_position, new))
    shifts = [0, *(_position(new[end]) - _position(old[end]) for end in (0, -1))]
    return max(shifts, key=lambda by: sum(_position(site) + by in positions for site in old))


def _unpaired(old: list[Site], new: list[Site]) -> tuple[list[Site], list[Site]]:
    """Pairs one function's sites off, the most alike first, until one side has none left."""
    shift = _likeliest_shift(old, new) if old and new else 0
    likenesses: list[Callable[[Site, int], Hashable]] = [
        lambda site, at: (site.finding.api, site.finding.bytes, site.count, at),
        lambda site, at: (site.finding.api, site.finding.bytes, site.count),
        lambda site, at: (site.finding.api, site.finding.bytes, at),
        lambda site, at: (site.finding.api, site.finding.bytes),
        lambda site, at: at,
        lambda site, at: None,
    ]
    for likeness in likenesses:
        waiting = defaultdict(list)
        for site in reversed(old):
            waiting[likeness(site, _position(site) + shift)].append(site)
        paired = set()
        for site in new:
            if partners := waiting.get(likeness(site, _position(site))):
                paired |= {site, partners.pop()}
        old, new = ([site for site in side if site not in paired] for side in (old, new))
    return old, new


def compare(report: Report, baseline: list[Site]) -> Report:
    """The report with only its new sites."""
    # A site whose finding was rotated away can still be known by its id.
    nameless = {site.id for site in report.sites if site.finding.kind == UNKNOWN}
    known_by_id = nameless & {site.id for site in baseline}
    then, now = (
        _by_function(site for site in sites if site.id not in known_by_id)
        for sites in (baseline, report.sites)
    )
    lost: set[Site] = set()
    added: set[Site] = set()
    crowded: dict[str, tuple[int, int]] = {}
    for function in then.keys() | now.keys():
        old, new = then[function], now[function]
        only_old, only_new = _unpaired(old, new)
        lost.update(only_old)
        added.update(only_new)
        crowded |= {site.id: (len(old), len(new)) for site in only_new if old}
    gone = [site for site in baseline if site in lost]
    return dataclasses.replace(
        report,
        sites=[site for site in report.sites if site in added],
        comparison=Comparison(len(report.sites) - len(added), gone, crowded),
    )
