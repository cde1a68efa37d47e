"""The report for a terminal."""

import textwrap
from collections.abc import Iterator

from cudaguard.commands.parsing import printable
from cudaguard.report import cost, rows, sentences
from cudaguard.report.merging import Report

MOST_PROCESSES_NAMED = 10
WIDTH = 100


def _row(number: object, saving: str, share: str, rate: str, place: str) -> str:
    return f"{number:>4}  {saving:>10}  {share:>6}  {rate:>8}  {place}"


def _table(report: Report) -> Iterator[str]:
    if lines := report.lines_shown():
        yield from ("", _row("#", "saving", "of run", "calls/s", "line"))
    for number, line in enumerate(lines, 1):
        yield _row(number, rows.saving(line), rows.share(line), rows.rate(line), rows.place(line))
        yield from (f"{'':8}{text}" for text in rows.details(line, report))
    if folded := sentences.folded(report):
        yield from ("", f"{folded}; add --all to see them")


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

    yield from _table(report)
    if report.comparison and report.comparison.grown:
        yield from ("", "Grown since the baseline:")
        yield from (f"  {sentences.growth(grown)}" for grown in report.comparison.grown)
    if report.comparison and report.comparison.gone:
        yield from ("", "Gone since the baseline:")
        for site in report.comparison.gone:
            yield f"  {sentences.subject(site)} at {sentences.place(site)}"
    if any(line.saving_seconds for line in report.lines):
        yield from ("", *textwrap.wrap(cost.EXPLANATION, WIDTH))


def render(report: Report) -> Iterator[str]:
    return (printable(line) + "\n" for line in _lines(report))
