"""Comparing a report with an older one, across edits that move lines."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction

from cudaguard.report import growth, lines, older_baselines, packages, words
from cudaguard.report.merging import Comparison, Report
from cudaguard.report.sites import UNKNOWN, Site
from cudaguard.report.stored import Baseline


@dataclasses.dataclass
class _Difference:
    matches: list[tuple[Site, Site]] = dataclasses.field(default_factory=list)
    lost: set[Site] = dataclasses.field(default_factory=set)
    added: set[Site] = dataclasses.field(default_factory=set)
    crowded: dict[Site, tuple[int, int]] = dataclasses.field(default_factory=dict)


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


def _match(old: list[Site], new: list[Site], difference: _Difference) -> None:
    """Matches one function's sites, the most alike first, until one side has none left."""
    sizes = len(old), len(new)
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
        matched: set[Site] = set()
        for site in new:
            if partners := waiting.get(likeness(site, _position(site))):
                difference.matches.append((partners.pop(), site))
                matched.update(difference.matches[-1])
        old, new = ([site for site in side if site not in matched] for side in (old, new))
    difference.lost.update(old)
    difference.added.update(new)
    difference.crowded |= {site: sizes for site in new if sizes[0]}


def _difference(old: list[Site], new: list[Site]) -> _Difference:
    # A site whose finding was rotated away can still be known by its id.
    nameless = {site.id for site in new if site.finding.kind == UNKNOWN}
    known_by_id = nameless & {site.id for site in old}
    then, now = (
        _by_function(site for site in sites if site.id not in known_by_id) for sites in (old, new)
    )
    difference = _Difference()
    for function in dict.fromkeys([*now, *then]):
        _match(then[function], now[function], difference)
    return difference


def _at_users_lines(pairs: list[Site]) -> dict[Site, list[Site]]:
    """Each kind of call at each user's line as if it were a site, with the pairs that make it."""
    groups = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: (pair.package_file, _position(pair))):
        finding, frame = pair.finding, pair.finding.line
        nameless = finding.kind == UNKNOWN and pair.id
        position = frame.line or frame.offset
        key = finding.kind, finding.direction, pair.line_file, frame.function, position, nameless
        groups[key].append(pair)
    return {
        Site(
            group[0].id,
            dataclasses.replace(group[0].finding, frame=group[0].finding.line),
            package_file=group[0].line_file,
            count=sum(pair.count for pair in group),
            is_lower_bound=any(pair.is_lower_bound for pair in group),
        ): group
        for group in groups.values()
    }


def _by_site(report: Report, pairs: list[Site]) -> dict[Site, list[Site]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[report.site_of[pair]].append(pair)
    return groups


def _compare_lines(report: Report, old: list[Site]) -> tuple[_Difference, dict[Site, list[Site]]]:
    """A library's new site is new too, even beneath a line that was known."""
    pairs = report.pairs()
    groups = _at_users_lines(pairs)
    difference = _difference(list(_at_users_lines(old)), list(groups))
    beneath = _by_site(report, [p for p in pairs if p.finding.line != p.finding.frame])
    old_beneath = {p.finding.site_id or p.id: p for p in old if p.finding.line != p.finding.frame}
    in_libraries = _difference(list(old_beneath.values()), list(beneath))
    difference.added |= in_libraries.added
    difference.crowded |= in_libraries.crowded
    return difference, groups | beneath


def _owners(pairs: list[Site], sites: list[Site]) -> tuple[set[str], set[str]]:
    """The files that were the user's, and the installed files that were passed over for those."""
    own = {pair.finding.user_frame: pair.line_file for pair in pairs if pair.finding.user_frame}
    passed = {
        packages.installed_file(frame)
        for site in sites
        for frame in itertools.takewhile(lambda frame: frame not in own, site.finding.python)
    }
    return set(own.values()), passed - {"", *own.values()}


def _changed_owners(report: Report, baseline: Baseline) -> list[str]:
    """A package is the user's in a checkout, and a library once it is installed."""
    own_then, passed_then = _owners(baseline.pairs or [], baseline.sites)
    own_now, passed_now = _owners(report.pairs(), report.sites)
    return sorted(own_then & passed_now | own_now & passed_then)


def compare(report: Report, baseline: Baseline, most_growth: Fraction | None = None) -> Report:
    """The report with only what is new."""
    if baseline.pairs is not None and (moved := _changed_owners(report, baseline)):
        words.say(
            f"warning: {words.some(moved, 3)} was your own code in one run and installed in the "
            "other, so only sites are compared, not your lines; name its package in GUARD_PROJECT"
        )
        baseline = dataclasses.replace(baseline, pairs=None)
    if baseline.pairs is not None and report.has_user_sites():
        difference, groups = _compare_lines(report, baseline.pairs)
    else:
        groups = _by_site(report, report.pairs())
        if baseline.is_older and report.has_user_sites():
            groups = older_baselines.sites_as_then(report)
        difference = _difference(baseline.sites, list(groups))
    new = {pair for site in difference.added for pair in groups[site]}
    new_sites = {report.site_of[pair] for pair in new}
    new_lines = [
        dataclasses.replace(line, pairs=pairs)
        for line in report.lines
        if (pairs := [pair for pair in line.pairs if pair in new])
    ]
    comparison = Comparison(
        known=len(report.sites) - len(new_sites),
        gone=sorted(difference.lost, key=lambda site: (-site.count, site.id)),
        crowded={p: sizes for site, sizes in difference.crowded.items() for p in groups[site]},
    )
    if most_growth is not None:
        comparison.grown = growth.find(report, baseline, difference.matches, most_growth)
    sections = [compare(section, baseline) for section in report.sections]
    for part in filter(None, (section.comparison for section in sections)):
        part.gone = []  # another section may have them
    return dataclasses.replace(
        report,
        sections=sections,
        sites=[site for site in report.sites if site in new_sites],
        lines=sorted(new_lines, key=lines.largest_saving_first),
        comparison=comparison,
    )
