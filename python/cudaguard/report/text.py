"""The report for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from cudaguard.commands.parsing import printable
from cudaguard.report import cost, health, jobs, rows, sentences, words
from cudaguard.report.merging import Report
from cudaguard.report.states import State

# These keep what an operator asks first on the first screen. --all lifts them.
MOST_PROCESSES_NAMED = 3
MOST_SHORTAGES = 2
MOST_HOLDERS = 4
MOST_JOBS = 6
WIDTH = 100


def _first(items: Sequence[str], most: int, report: Report) -> Iterator[str]:
    shown = items if report.shows_all or len(items) <= most + 1 else items[:most]
    yield from shown
    if len(shown) < len(items):
        yield f"and {len(items) - len(shown):,} more, which --all shows"


def _processes(report: Report) -> Iterator[str]:
    for state, sentence, details in health.notices(report):
        yield sentence
        is_calm = state is State.RUNNING and len(details) > 1 and len(report.jobs) > 1  # in a table
        if report.shows_all or not is_calm:
            yield from (f"  {text}" for text in _first(details, MOST_PROCESSES_NAMED, report))


def _shortages(report: Report) -> Iterator[str]:
    shown = report.shortages if report.shows_all else report.shortages[:MOST_SHORTAGES]
    for shortage in shown:
        yield from ("", health.shortage_heading(shortage, report))
        notes = health.shortage_moment(shortage), health.shortage_sizes(shortage)
        yield from (f"  {note}" for note in notes if note)
        holders = [
            f"{words.size(holder.bytes):>9}  held by {health.holder_place(holder, report)}"
            for holder in shortage.snapshot.holders
        ]
        yield from (f"  {text}" for text in _first(holders, MOST_HOLDERS, report))
        if other := health.neighbour(shortage, report):
            yield f"  {other}"
    if left_out := len(report.shortages) - len(shown):
        yield f"Memory ran out at {words.counted(left_out, 'more line')}, which --all shows"
    if any(shortage.snapshot.holders for shortage in shown):
        yield health.CACHE_NOTE


def _jobs(report: Report) -> Iterator[str]:
    noun, every = health.table_of(report)
    if len(every) < 2:
        return
    shown = every if report.shows_all else jobs.foremost(every, MOST_JOBS)
    yield ""
    yield "".join(f"{name:>10}" for name in health.job_figures(every[0])) + f"  {noun}"
    for job in shown:
        figures = "".join(f"{figure:>10}" for figure in health.job_figures(job).values())
        yield f"{figures}  {health.job_title(job)}: {health.states(job)}"
    if len(shown) < len(every):
        yield f"    and {len(every) - len(shown):,} more, which --all shows"


def _row(number: object, saving: str, share: str, rate: str, place: str) -> str:
    return f"{number:>4}  {saving:>10}  {share:>6}  {rate:>8}  {place}"


def _table(report: Report) -> Iterator[str]:
    if lines := report.lines_shown():
        yield from ("", _row("#", "saving", "of run", "calls/s", "line"))
    for number, line in enumerate(lines, 1):
        place = rows.place(line, report)
        yield _row(number, rows.saving(line), rows.share(line), rows.rate(line), place)
        yield from (f"{'':8}{text}" for text in rows.details(line, report))
    if folded := sentences.folded(report):
        yield from ("", f"{folded}; add --all to see them")


def _body(report: Report) -> Iterator[str]:
    yield from health.memory(report)
    yield from _processes(report)
    yield from _shortages(report)
    yield from _jobs(report)
    yield from _table(report)


def _lines(report: Report) -> Iterator[str]:
    yield f"{sentences.headline(report)}: {sentences.extent(report)}"
    yield from filter(None, [sentences.simulation(report), sentences.standing(report)])
    yield from sentences.omissions(report)
    yield from _jobs(report) if report.sections else _body(report)
    for section in report.sections:
        title, states = health.section_title(section), health.states(section.everyone)
        yield from ("", f"== {title} ==", f"{sentences.headline(section)}: {states}")
        yield from _body(section)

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
