"""The releases that did not know the user's line saw less, and placed some sites elsewhere.

What only a later release sees or names differently is no change in the program.
"""

import dataclasses
import itertools
from collections import defaultdict

from cudaguard.report.merging import Report
from cudaguard.report.sites import KINDS, UNKNOWN, Site

KINDS_THEN = (*KINDS[: KINDS.index("late_visibility") + 1], UNKNOWN)
BACKWARD_PASS = ("_engine_run_backward", "backward", "grad")


def _could_be_seen(pair: Site) -> bool:
    finding = pair.finding
    if finding.kind == "sync":  # only the driver's waits, and not JAX's
        return (finding.api or "cu").startswith("cu")
    if finding.kind == "storm":
        inside = itertools.takewhile(lambda frame: frame != finding.frame, finding.python)
        return not any(frame.function in BACKWARD_PASS for frame in inside)
    return finding.kind in KINDS_THEN


def sites_as_then(report: Report) -> dict[Site, list[Site]]:
    """The sites that such a release would have reported, each with its pairs."""
    moved: dict[str, Site] = {}
    sites = defaultdict(list)
    for pair in filter(_could_be_seen, report.pairs()):
        site = report.site_of[pair]
        if former := pair.finding.former:
            # It has no count: the pair may hold the calls of several former sites.
            finding = dataclasses.replace(pair.finding, frame=former.frame)
            site = moved.setdefault(
                former.id, Site(former.id, finding, package_file=former.package_file)
            )
        sites[site].append(pair)
    return sites
