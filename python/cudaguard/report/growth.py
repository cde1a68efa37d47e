"""`--max-growth`: what has grown by too much since the baseline."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

from cudaguard.commands.parsing import CommandError
from cudaguard.report import words
from cudaguard.report.merging import Grown, Report
from cudaguard.report.sites import Site
from cudaguard.report.stored import Baseline


def allowance(typed: str) -> Fraction:
    match = re.fullmatch(r"\+?(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}) *(%?)", typed.strip(), re.ASCII)
    if not match or not (match[2] or float(match[1]) == 0):
        raise CommandError(f"--max-growth={typed} is not a percentage; write one such as 20%")
    return Fraction(match[1]) / 100


def _at_most(site: Site) -> int:
    """A process that is killed has logged at least half of its calls."""
    return 2 * site.count if site.is_lower_bound else site.count


def _of_calls(matches: Iterable[tuple[Site, Site]], most: Fraction) -> Iterator[Grown]:
    # How many calls fall into a storm depends on the host's speed. The launches cover them.
    grown = [
        Grown("calls", old.count, new.count, new)
        for old, new in matches
        if old.count and new.finding.kind != "storm" and new.count > _at_most(old) * (1 + most)
    ]
    places = set()
    for one in sorted(grown, key=lambda one: one.then - one.now):
        if one.site and one.site.place not in places:  # a copy and its wait are one call
            places.add(one.site.place)
            yield one


def find(
    report: Report, baseline: Baseline, matches: list[tuple[Site, Site]], most: Fraction
) -> list[Grown]:
    """Warns of each figure that the baseline lacks."""
    grown = list(_of_calls(matches, most))
    lacking = [] if all(old.count for old, _ in matches) else ["some counts of calls"]
    for name, then, now in [
        ("launches", baseline.launches, report.totals["launches"]),
        ("peak memory", baseline.peak_bytes, report.peak_bytes()),
    ]:
        if then is None:
            lacking.append(f"the {name}")
        elif now > then * (1 + most):
            grown.append(Grown(name, then, now))
    if lacking:
        words.say(
            f"warning: the baseline lacks {' and '.join(lacking)}, which --max-growth therefore "
            "does not check; make the baseline again with this release"
        )
    return grown
