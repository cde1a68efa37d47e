"""The report as one HTML file that loads nothing. It is complete without its script."""

import base64
import hashlib
import statistics
from collections.abc import Iterable, Iterator

from cudaguard.report import words
from cudaguard.report.read.findings import Snapshot
from cudaguard.report.read.processes import State, ranks_of
from cudaguard.report.render import figures, health, memory, page_lines, sentences
from cudaguard.report.render.charts import RankAxis
from cudaguard.report.render.markup import Html, bar, each, fill, template_file
from cudaguard.report.render.time_charts import GREY, TimeCharts
from cudaguard.report.table.report import Report, Shortage, foremost

MOST_RANKS_NUMBERED = 16
# --all lifts these. Sections divide the last two between them.
MOST_SECTIONS = 50
MOST_JOBS = 200
MOST_NAMED = 200
MOST_SHORTAGES = 20
MOST_HOLDERS = 8


def _states(report: Report, share: float) -> Iterator[Html]:
    most = max(2, int(MOST_NAMED * share))
    for state, sentence, named in health.notices(report):
        style = "" if state in (State.RUNNING, State.ENDED) else "alarm"
        items, is_open = each("item", sentences.first(named, most, report)), state is State.STUCK
        is_open |= state is State.IDLE and report.is_large_and_idle and report.is_one_job
        texts = {"sentence": sentence, "state": state.value, "open": "open" * is_open}
        yield fill("state", style=style, items=items, **texts)
    yield from each("alarm", sentences.first(health.stray_contexts(report), 2, report))
    yield from each("alarm", sentences.first(memory.leaks(report), 2, report))


def _bars(heading: str, notes: Iterable[str], rows: list[tuple[str, int, str]]) -> Html:
    """Each row is a text, its bytes, and those bytes in words."""
    most = max((size for _, size, _ in rows), default=0)
    bars = [fill("holder", place=text, bar=bar(n, most), size=size) for text, n, size in rows]
    return fill("shortage", heading=heading, notes="; ".join(notes), holders=bars)


def _holders(heading: str, notes: Iterable[str], snapshot: Snapshot, report: Report) -> Html:
    shown = snapshot.holders[: None if report.detail == "all" else MOST_HOLDERS]
    rows = [(memory.holder_place(one, report), one.bytes, memory.holder_size(one)) for one in shown]
    return _bars(heading, [*notes, *memory.scattered(snapshot, MOST_HOLDERS, report)], rows)


def _shortage(shortage: Shortage, report: Report) -> Html:
    notes = [*memory.shortage_notes(shortage), *memory.neighbours(shortage, report)]
    return _holders(memory.shortage_heading(shortage), notes, shortage.snapshot, report)


def _shortages(report: Report, share: float) -> str:
    most = None if report.detail == "all" else max(2, int(MOST_SHORTAGES * share))
    shown = report.shortages[:most]
    items = [_shortage(shortage, report) for shortage in shown]
    more = sentences.more(len(report.shortages) - len(items), report)
    notes = " ".join(sorted({memory.kind_of_holders(one.snapshot) for one in shown}))
    return fill("shortages", items=items, more=more, note=notes) if items else ""


def _peak(report: Report) -> str:
    if not (peak := memory.peak(report)):
        return ""
    heading, snapshot = peak
    holders = _holders(heading, [memory.kind_of_holders(snapshot)], snapshot, report)
    return fill("holdings", name="peak", title="Who held the peak", items=holders)


def _cards(report: Report) -> Html:
    items = []
    for card in report.cards:
        rows = [
            (memory.tenant_text(t), t.held_bytes, words.size(t.held_bytes)) for t in card.tenants
        ]
        items.append(_bars(memory.card_title(card), [], rows))
    return fill(
        "holdings", name="cards", title="Who is on each card", items=items or memory.NO_CARDS
    )


def _job(job: Report, colour: int) -> Html:
    is_stuck, has_run_out, is_dead = job.trouble
    cells = [
        fill(
            "cell",
            style="bad" * (is_stuck or is_dead or job.is_large_and_idle),
            text=health.states(job),
        )
    ]
    for name, text in figures.columns(figures.OF_JOB, job).items():
        cells.append(fill("cell", style="bad" * (name == "OOM" and has_run_out), text=text))
    return fill("job", colour=colour, title=health.job_title(job), cells=cells)


def _fleet(report: Report) -> list[Html]:
    every = report.sections or report.jobs
    charts = TimeCharts(report, every)
    shown = every if report.detail == "all" else foremost(every, MOST_JOBS)
    # The table is also the legend of the charts, so their jobs stay near its top.
    shown = sorted(shown, key=lambda job: not (job.is_large_and_idle or job in charts.colours))
    names = [report.by or "job", "processes", *figures.columns(figures.OF_JOB, report)]
    rows = (_job(job, charts.colours.get(job, GREY)) for job in shown)
    more = sentences.more(len(every) - len(shown), report)
    heads = each("head", (name[0].upper() + name[1:] for name in names))
    has_table = report.by or not report.is_one_job
    table = fill("jobs", heads=heads, rows=rows, more=more) if has_table else ""
    if shortages := _shortages(report, 1):
        return each("overview", [[shortages, charts.memory()], [table, charts.savings()]])
    return each("overview", [table or _peak(report), [charts.memory(), charts.savings()]])


def _by_rank(report: Report) -> Html:
    axis, seconds = RankAxis(report.ranks), report.by_rank("saving")
    lost = ranks_of(report.in_state(State.STUCK, State.DEAD, State.UNKNOWN))
    worst, median = max(seconds, key=seconds.__getitem__), statistics.median(seconds.values())
    caption = f"Most: rank {worst}, {words.duration(seconds[worst])}. "
    caption += f"Median: {words.duration(median)}."
    if axis.ranks_per_column > 1:
        caption += f" A column is the largest of {axis.ranks_per_column} ranks."
    is_few = len(axis.ranks) <= MOST_RANKS_NUMBERED
    return fill(
        "by_rank",
        columns=axis.labels,
        key="stuck or lost" if lost else "",
        chart=axis.chart(seconds, words.duration, lost),
        every="every" * is_few,
        scale=each("span", axis.ranks if is_few else (axis.ranks[0], axis.ranks[-1])),
        caption=caption,
    )


def _lines(report: Report) -> Iterator[object]:
    names = sorted({kind for line in report.lines for kind in line.kinds})
    yield fill("filters", text=(fill("filter", kind=n, name=n.replace("_", " ")) for n in names))
    if not report.sections:
        yield page_lines.table(report, 1)


def _sections(report: Report) -> Iterator[object]:
    shown = report.sections[: None if report.detail == "all" else MOST_SECTIONS]
    for section in shown:
        share, title = 1 / len(shown), health.section_title(section)
        sizes = each("paragraph", health.memory(section))
        body = sizes, _states(section, share), _shortages(section, share)
        table = page_lines.table(section, share) if section.lines else ""
        summary = f"{sentences.headline(section)}: {health.states(section)}"
        yield fill("section", title=title, summary=summary, body=[body, table])
    if left_out := len(report.sections) - len(shown):
        yield fill("left_out", text=words.counted(left_out, "more section"))


def _body(report: Report) -> Iterator[object]:
    yield each("notice", [*sentences.simulation(report), *sentences.verdict(report)])
    yield each("alarm", sentences.omissions(report))
    yield fill("states", text=_states(report, 1))
    yield _cards(report) if report.by_card else ""
    overview = _fleet(report) if report.processes else []
    ranked_jobs = sum(bool(job.ranks) for job in report.jobs)
    if report.saving_seconds and len(report.ranks) > 1 and ranked_jobs == 1:
        overview.append(_by_rank(report))
    lines = [_lines(report) if report.lines else "", _sections(report)]
    # An operator asks first about jobs and memory, and the author of one job about its lines.
    yield (overview, lines) if report.shortages or not report.is_one_job else (lines, overview)
    for title, changes in sentences.changes(report):
        yield fill("changes", title=title, items=each("item", changes))


def render(report: Report) -> Iterator[str]:
    script = template_file("page.js")
    tiles = {figure.tile: figure.shown(report) for figure in figures.OF_JOB if figure.tile}
    if report.is_peak_unreliable:
        tiles[figures.PEAK.tile] += " (unreliable)"
    yield fill(
        "page",
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        headline=sentences.headline(report),
        extent=sentences.extent(report),
        failures=each("alarm", sentences.failures(report)),
        tiles=(fill("term", name=name, value=value) for name, value in tiles.items() if value),
        body=_body(report),
        footer=sentences.footnote(report),
        style=template_file("page.css"),
        script=script,
    )
    yield "\n"
