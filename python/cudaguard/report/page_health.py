"""The top of the HTML page: who is stuck, who ran out of memory, and the jobs."""

from collections.abc import Iterator

from cudaguard.report import health, jobs, markup, words
from cudaguard.report.jobs import Job
from cudaguard.report.merging import Report, Shortage
from cudaguard.report.states import State
from cudaguard.report.time_charts import GREY, TimeCharts

# Each is lifted by --all.
MOST_PROCESSES_NAMED = 200
MOST_SHORTAGES = 20
MOST_JOBS = 200


def _limit(most: int, report: Report, share: float) -> int | None:
    return None if report.shows_all else max(2, int(most * share))


def _notices(report: Report, share: float) -> Iterator[str]:
    for state, sentence, details in health.notices(report):
        named = details[: _limit(MOST_PROCESSES_NAMED, report, share)]
        if len(named) < len(details):
            named.append(f"and {len(details) - len(named):,} more")
        style = "notice" if state in (State.RUNNING, State.ENDED) else "notice alarm"
        yield (
            f'<details class="{style}" data-state="{state.value}"'
            f"{' open' if state is State.STUCK else ''}>"
            f"<summary>{sentence}</summary>{markup.listed(named)}</details>"
        )


def _shortage(shortage: Shortage, report: Report) -> str:
    holders = shortage.snapshot.holders
    bars = "".join(
        f"<div><code>{markup.text(health.holder_place(holder, report))}</code>"
        f"{markup.bar(holder.bytes, holders[0].bytes)}<span>{words.size(holder.bytes)}</span></div>"
        for holder in holders
    )
    notes = [health.shortage_moment(shortage), health.shortage_sizes(shortage)]
    said = "; ".join(filter(None, [*notes, health.neighbour(shortage, report)]))
    return (
        f"<article><b>{markup.text(health.shortage_heading(shortage, report))}</b>"
        f'<small>{markup.text(said)}</small><div class="rows">{bars}</div></article>'
    )


def _shortages(report: Report, share: float) -> str:
    if not (shown := report.shortages[: _limit(MOST_SHORTAGES, report, share)]):
        return ""
    left_out = len(report.shortages) - len(shown)
    more = f"<small>and {words.counted(left_out, 'more line')}</small>" if left_out else ""
    return (
        '<section class="card shortages" data-kind="memory"><h2>Who held the memory</h2>'
        f'<div class="scrolls">{"".join(_shortage(one, report) for one in shown)}{more}</div>'
        f"<small>{markup.text(health.CACHE_NOTE)}</small></section>"
    )


def _cell(text: str, is_bad: object) -> str:
    return ('<td class="bad">' if is_bad else "<td>") + f"{markup.text(text)}</td>"


def _job(job: Job, colour: int) -> str:
    cells = _cell(health.states(job), job.states[State.STUCK] or job.states[State.DEAD])
    for name, figure in health.job_figures(job).items():
        cells += _cell(figure, name == "OOM" and job.out_of_memory)
    return f'<tr data-colour="{colour}"><th>{markup.text(health.job_title(job))}</th>{cells}</tr>'


def _jobs(report: Report, colours: dict[Job, int]) -> str:
    noun, every = health.table_of(report)
    shown = every if report.shows_all else jobs.foremost(every, MOST_JOBS)
    shown = sorted(shown, key=lambda job: job not in colours)  # it is the charts' legend too
    names = [noun, "processes", *health.job_figures(every[0])]
    heads = "".join(f"<th>{markup.text(name[0].upper() + name[1:])}</th>" for name in names)
    left_out = len(every) - len(shown)
    return (
        '<section class="card" id="jobs"><div class="scrolls">'
        f"<table><thead><tr>{heads}</tr></thead>"
        f"<tbody>{''.join(_job(job, colours.get(job, GREY)) for job in shown)}</tbody></table>"
        + (f"<small>and {left_out:,} more</small>" if left_out else "")
        + "</div></section>"
    )


def of_section(section: Report, share: float) -> str:
    """`share` is its part of what the page has room for."""
    memory = "".join(f"<p>{markup.text(text)}</p>" for text in health.memory(section))
    return memory + "".join(_notices(section, share)) + _shortages(section, share)


def render(report: Report) -> Iterator[str]:
    if not report.processes:
        return
    yield f'<div class="states">{"".join(_notices(report, 1))}</div>'
    charts = TimeCharts(report, health.table_of(report)[1])
    memory, table = charts.memory(), _jobs(report, charts.colours)
    if report.shortages:
        rows = [_shortages(report, 1) + memory, table + charts.savings()]
    else:
        rows = [table, memory + charts.savings()]
    yield from (f'<div class="overview">{row}</div>' for row in rows if row)
