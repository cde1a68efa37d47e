"""The report for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator

from cudaguard._messages import printable
from cudaguard.report import words
from cudaguard.report.read.findings import Snapshot
from cudaguard.report.read.processes import State
from cudaguard.report.render import details, figures, health, memory, sentences
from cudaguard.report.table.groups import Group
from cudaguard.report.table.lines import Line
from cudaguard.report.table.report import Report, foremost

# These keep what an operator asks first on the first screen. --all lifts them.
MOST_NAMED = 3
MOST_SHORTAGES = 2
MOST_HOLDERS = 4
MOST_JOBS = 6
MOST_LINES_IF_SHORT = 5
WIDTH = 100
STARTING = ("init", "context")


def _indented(texts: Iterable[str], by: int = 2) -> Iterator[str]:
    return (" " * by + text for text in texts)


def _row(cells: Iterable[str], last: str) -> str:
    return "".join(f"{cell:>10}" for cell in cells) + f"  {last}"


def _holders(snapshot: Snapshot, report: Report) -> Iterator[str]:
    holders = [
        f"{memory.holder_size(holder):>9}  held by {memory.holder_place(holder, report)}"
        for holder in snapshot.holders
    ]
    shown = sentences.first(holders, MOST_HOLDERS, report)
    return _indented([*shown, *memory.scattered(snapshot, MOST_HOLDERS, report)])


def _shortages(report: Report) -> Iterator[str]:
    shown = report.shortages[: None if report.detail == "all" else MOST_SHORTAGES]
    for shortage in shown:
        yield from ("", memory.shortage_heading(shortage))
        yield from _indented(memory.shortage_notes(shortage))
        yield from _holders(shortage.snapshot, report)
        yield from _indented(memory.neighbours(shortage, report))
    yield from sentences.more(len(report.shortages) - len(shown), report)
    yield from sorted({memory.kind_of_holders(s.snapshot) for s in shown if s.snapshot.holders})


def _peak(report: Report) -> Iterator[str]:
    if peak := memory.peak(report):
        heading, snapshot = peak
        yield from ("", f"{heading}:", *_holders(snapshot, report))
        yield memory.kind_of_holders(snapshot)


def _cards(report: Report) -> Iterator[str]:
    for card in report.cards:
        yield from ("", memory.card_title(card))
        for tenant in card.tenants:
            yield _row([words.size(tenant.held_bytes)], memory.tenant_text(tenant))
            holders = tenant.snapshot.holders[: None if report.detail == "all" else 1]
            yield from _indented((memory.holder_text(one, report) for one in holders), 14)
    if not report.cards:
        yield memory.NO_CARDS


def _jobs(every: list[Report], noun: str) -> Iterator[str]:
    if len(every) > 1:
        shown = every if every[0].detail == "all" else foremost(every, MOST_JOBS)
        yield from ("", _row(figures.columns(figures.OF_JOB, every[0]), noun))
        for job in shown:
            title = f"{health.job_title(job)}: {health.states(job)}"
            yield _row(figures.columns(figures.OF_JOB, job).values(), title)
        yield from _indented(sentences.more(len(every) - len(shown), every[0]), 4)


def _apart(line: Line, report: Report) -> list[str]:
    place = details.place(line, report)
    if report.detail == "all":
        return [place, *_indented(details.plain(line, report), 6)]
    # As in a row's count, the calls that start CUDA do not add to the copies and waits.
    calls = [call for call in line.listing if call[0].finding.kind not in STARTING] or line.listing
    what = details.subject(calls[0]) + (f", and {len(calls) - 1:,} more" if calls[1:] else "")
    every = Group([row for call in calls for row in call[0].rows])
    return [f"{place}: {what}: {details.amount(every)}"]


def _table(report: Report) -> Iterator[str]:
    shown = report.main_lines[: MOST_LINES_IF_SHORT if report.detail == "short" else None]
    apart = report.lines[len(report.main_lines) :]
    if shown:
        yield from ("", "   #" + _row(figures.columns(figures.OF_LINE, shown[0]), "line"))
    for number, line in enumerate(shown, 1):
        cells = figures.columns(figures.OF_LINE, line).values()
        yield f"{number:>4}" + _row(cells, details.place(line, report))
        yield from _indented(details.plain(line, report), 8)
    yield from _indented(sentences.more(len(report.main_lines) - len(shown), report), 4)
    if apart:
        yield from ("", f"{details.start_up(apart)}:")
        texts = [text for line in apart for text in _apart(line, report)]
        yield from _indented(sentences.first(texts, MOST_NAMED, report))


def _body(report: Report) -> Iterator[str]:
    yield from health.memory(report)
    for state, sentence, named in health.notices(report):
        yield sentence
        is_routine = state is State.RUNNING or (
            state is State.IDLE and not report.is_large_and_idle
        )
        is_in_table = is_routine and len(named) > 1 and not report.is_one_job
        if report.detail == "all" or not is_in_table:
            yield from _indented(sentences.first(named, MOST_NAMED, report))
    yield from sentences.first(health.stray_contexts(report), MOST_NAMED, report)
    yield from sentences.first(memory.leaks(report), MOST_NAMED, report)
    yield from _shortages(report)
    yield from () if report.is_one_job else _jobs(report.jobs, "job")
    yield from _table(report)
    yield from _peak(report)


def _lines(report: Report) -> Iterator[str]:
    if report.by_card:
        cards, logs = (
            words.counted(len(report.cards), "card"),
            words.counted(report.logs.files, "log"),
        )
        yield f"{cards} in use, from {logs}"
        yield from (*sentences.omissions(report), *_cards(report))
        return
    yield from sentences.failures(report)
    yield f"{sentences.headline(report)}: {sentences.extent(report)}"
    yield from sentences.simulation(report)
    yield from sentences.verdict(report)
    yield from sentences.omissions(report)
    yield from _jobs(report.sections, report.by) if report.by else _body(report)
    for section in report.sections:
        yield from ("", f"== {health.section_title(section)} ==")
        yield f"{sentences.headline(section)}: {health.states(section)}"
        yield from _body(section)
    for title, changes in sentences.changes(report):
        yield from ("", f"{title}:", *_indented(changes))
    if report.detail == "short":
        yield from (
            "",
            "For the whole report, audit with --log=FILE and run: cudaguard report FILE",
        )
    elif footnote := sentences.footnote(report):
        yield from ("", *textwrap.wrap(footnote, WIDTH))


def render(report: Report) -> Iterator[str]:
    return (printable(line) + "\n" for line in _lines(report))
