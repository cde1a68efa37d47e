"""The report for a terminal."""

import textwrap
from collections.abc import Iterator

from cudaguard.commands.parsing import printable
from cudaguard.report import cost, sentences
from cudaguard.report.merging import Report
from cudaguard.report.sites import Site

MOST_PROCESSES_NAMED = 10
MOST_RUNS_OF_RANKS = 12
WIDTH = 100


def _site(number: int, site: Site, report: Report) -> Iterator[str]:
    yield f"{number:>4}  {sentences.cost(site):>10}  {sentences.place(site)}"
    is_notable = site.is_violation or site.finding.action == "deferred"
    violation = f" ({sentences.action(site)})" if is_notable else ""
    who = sentences.who(site, MOST_RUNS_OF_RANKS)
    yield f"{'':18}{sentences.subject(site)}{violation}: {sentences.amount(site)}; {who}"
    if crowding := sentences.crowding(site, report):
        yield f"{'':18}{crowding}"


def _lines(report: Report) -> Iterator[str]:
    yield f"{sentences.headline(report)}: {sentences.extent(report)}"
    for describe in (sentences.simulation, sentences.peak_memory, sentences.standing):
        if note := describe(report):
            yield note
    for sentence, processes in sentences.unfinished(report):
        yield sentence
        for process in processes[:MOST_PROCESSES_NAMED]:
            yield f"  {sentences.process_name(process)}"
        if len(processes) > MOST_PROCESSES_NAMED:
            yield f"  and {len(processes) - MOST_PROCESSES_NAMED:,} more; --format json has all"
    yield from sentences.omissions(report)

    if report.sites:
        yield from ("", f"{'#':>4}  {'cost':>10}  site")
    for number, site in enumerate(report.sites, 1):
        yield from _site(number, site, report)
    if report.comparison and report.comparison.gone:
        yield from ("", "Gone since the baseline:")
        for site in report.comparison.gone:
            yield f"  {sentences.subject(site)} at {sentences.place(site)}"
    if any(site.seconds for site in report.sites):
        yield from ("", *textwrap.wrap(cost.EXPLANATION, WIDTH))


def render(report: Report) -> Iterator[str]:
    return (printable(line) + "\n" for line in _lines(report))
