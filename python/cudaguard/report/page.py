"""The report as one HTML file that loads nothing. It is complete without its script."""

import base64
import hashlib
import heapq
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaguard._findings import Frame
from cudaguard.report import cost, health, page_health, rows, sentences, words
from cudaguard.report.charts import RankAxis, Worded
from cudaguard.report.lines import Line
from cudaguard.report.markup import bar, listed, text
from cudaguard.report.merging import Report
from cudaguard.report.sites import KINDS, UNKNOWN, Site
from cudaguard.report.source_text import source_of
from cudaguard.report.states import State

HEAVIEST_RANKS = 5
NO_ROOM = "The page has no room for more; narrow it with --where, or add --all."
# What keeps a fleet's page under 5 MB. --all lifts these.
MOST_SECTIONS = 50
MOST_CALLS_UNFOLDED = 50
BYTES_FOR_WHOLE_ROWS = 2_000_000
BYTES_FOR_ALL_ROWS = 3_000_000


def _kind(site: Site) -> str:
    return site.finding.kind if site.finding.kind in KINDS else UNKNOWN


def _row(name: str, value: float, largest: float, worded: Worded) -> str:
    return f"<span>{name}</span>{bar(value, largest)}<span>{worded(value)}</span>"


def _measure_by_rank(line: Line) -> tuple[Sequence[float], Worded]:
    """The saving, or calls where the line has none."""
    if line.saving_seconds:
        return line.by_rank.seconds, words.duration
    return line.by_rank.counts, lambda count: words.counted(int(count), "call")


def _tiles(report: Report) -> str:
    saving = sum(line.saving_seconds for line in report.lines)
    waiting = sum(site.wait_seconds for site in report.sites)
    tiles = {
        "Sum of savings": words.duration(saving) if saving else "-",
        "Measured waiting": words.duration(waiting) if waiting else "-",
    }
    for name in ("launches", "transfers", "syncs", "violations"):
        tiles[name.title()] = words.roughly(report.totals[name])
    if errors := report.everyone.out_of_memory:
        tiles["Out of memory"] = words.roughly(errors)
    most = report.everyone.memory
    sizes = {"Peak on a GPU": most.peak_bytes or None, "Last held": most.held_bytes}
    sizes |= {"Of that, in use": most.used_bytes, "Peak pinned": most.peak_pinned_bytes}
    tiles |= {name: words.size(size) for name, size in sizes.items() if size is not None}
    items = (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in tiles.items())
    return f'<dl class="tiles">{"".join(items)}</dl>'


def _notices(report: Report) -> Iterator[str]:
    if simulation := sentences.simulation(report):
        yield f'<p class="notice alarm" id="simulated">{text(simulation)}</p>'
    for note in sentences.omissions(report):
        yield f'<p class="notice">{text(note)}</p>'


def _by_kind(report: Report) -> str:
    seconds: dict[str, float] = defaultdict(float)
    for pair in report.pairs():
        seconds[_kind(pair)] += pair.saving_seconds
    costly = sorted((kind for kind in seconds if seconds[kind]), key=lambda kind: -seconds[kind])
    largest = seconds[costly[0]]
    bars = "".join(
        f'<div data-kind="{kind}">{_row(kind, seconds[kind], largest, words.duration)}</div>'
        for kind in costly
    )
    return f'<section class="card"><h2>Saving by kind</h2><div class="rows">{bars}</div></section>'


def _by_rank(report: Report, axis: RankAxis) -> str:
    seconds = dict.fromkeys(axis.ranks, 0.0)
    for line in report.lines:
        for rank, more in zip(line.by_rank.ranks, line.by_rank.seconds, strict=True):
            seconds[rank] += more
    troubled = (p for s in (State.STUCK, State.DEAD, State.UNKNOWN) for p in report.in_state(s))
    lost = [process.rank for process in troubled if process.rank is not None]
    worst = max(seconds, key=seconds.__getitem__)
    caption = (
        f"Most: rank {worst}, {words.duration(seconds[worst])}. "
        f"Median: {words.duration(statistics.median(seconds.values()))}."
    )
    if axis.ranks_per_column > 1:
        caption += f" A column is the largest of {axis.ranks_per_column} ranks."
    key = '<span class="key">stuck or lost</span>' if lost else ""
    return (
        f'<section class="card" id="by-rank" data-columns="{"|".join(axis.labels)}">'
        f"<h2>Saving by rank{key}</h2>"
        f"{axis.chart(seconds.items(), words.duration, lost)}"
        f"{axis.scale()}<small>{caption}</small></section>"
    )


def _stack(title: str, frames: Sequence[Frame], site: Site, unfolded: bool = False) -> str:
    if not frames:
        return ""
    lines = "".join(
        ('<li class="here">' if frame in (site.finding.frame, site.finding.line) else "<li>")
        + f"{text(str(frame))}</li>"
        for frame in frames
    )
    return (
        f'<details class="stack"{" open" if unfolded else ""}><summary>{title} '
        f"<small>{words.counted(len(frames), 'frame')}</small></summary><ol>{lines}</ol></details>"
    )


def _heaviest_ranks(line: Line) -> str:
    columns = line.by_rank
    if len(columns.ranks) < 2:
        return ""
    values, worded = _measure_by_rank(line)
    heaviest = heapq.nlargest(HEAVIEST_RANKS, range(len(values)), values.__getitem__)
    named = {f"rank {columns.ranks[index]}": values[index] for index in heaviest}
    if len(values) > HEAVIEST_RANKS:
        named["median"] = statistics.median(values)
    bars = "".join(
        f"<div>{_row(name, value, values[heaviest[0]], worded)}</div>"
        for name, value in named.items()
    )
    return f'<h3>Heaviest ranks</h3><div class="rows">{bars}</div>'


def _call(call: rows.Call) -> str:
    is_violation = any(site.is_violation for site in call)
    badge = f'<b class="violation">{text(rows.action(call) or "")}</b>' if is_violation else ""
    inside = rows.inside(call)
    return (
        f'<small class="call" data-kind="{_kind(call[-1])}"><b>{text(rows.subject(call))}</b> '
        f"{sentences.amount(call[0])}{badge}"
        + (f'<span class="inside">{text(inside)}</span>' if inside else "")
        + "</small>"
    )


def _unfolded(call: rows.Call, line: Line, report: Report, is_first: bool) -> str:
    site = call[0]
    finding, devices = site.finding, sorted(site.devices)
    saving = sum(pair.saving_seconds for pair in call)
    facts = {
        "Call": finding.api,
        "Saving": words.duration(saving) if saving else None,
        "Because": finding.reason,
        "Action": ", ".join(sorted(site.actions)).replace("_", " "),
        "Device": words.numbered("GPU", devices) if devices else None,
        "Hit by": sentences.who(line, most_runs=100) if is_first else None,
        "Baseline": sentences.crowding(site, report),
        "Id": ", ".join(pair.id for pair in call),
    }
    terms = "".join(f"<dt>{name}</dt><dd>{text(fact)}</dd>" for name, fact in facts.items() if fact)
    stacks = (
        _stack("Python stack", finding.python, site, unfolded=is_first)
        + _stack("Native stack", finding.native, site, unfolded=is_first and not finding.python)
        + _stack("Imports", finding.imports if len(finding.imports) > 1 else (), site)
    )
    title = f'<p class="what">{_call(call)}</p>' if len(call) < len(line.pairs) else ""
    beside = f"<dl>{terms}</dl>{_heaviest_ranks(line) if is_first else ''}"
    return f'<div class="more"><div>{title}{stacks}</div><div>{beside}</div></div>'


def _what(line: Line, report: Report) -> str:
    source, fix = source_of(line), rows.advice(line)
    calls, left_out = rows.calls_shown(line, report)
    return (
        f'<span class="what"><code>{text(rows.place(line, report))}</code>'
        + (f"<samp>{text(source)}</samp>" if source else "")
        + "".join(map(_call, calls))
        + (f"<small>and {left_out:,} more</small>" if left_out else "")
        + (f'<small class="fix">Fix: {text(fix)}</small>' if fix else "")
        + "</span>"
    )


def _line(number: int, line: Line, report: Report, axis: RankAxis, is_whole: bool) -> str:
    columns, chart = line.by_rank, ""
    if len(axis.ranks) > 1 and columns.ranks:
        values, worded = _measure_by_rank(line)
        chart = axis.chart(zip(columns.ranks, values, strict=True), worded)
    estimate = "" if line.saving_basis == "measured" else " estimate"
    figures = {"of the run": rows.share(line), "calls a second": rows.rate(line)}
    beneath = ", ".join(f"{figure} {unit}" for unit, figure in figures.items() if figure != "-")
    who = "; ".join(filter(None, [sentences.who(line, most_runs=3), rows.devices(line)]))
    kinds = " ".join(dict.fromkeys(map(_kind, line.pairs)))
    calls = line.calls()[: None if report.shows_all else MOST_CALLS_UNFOLDED] if is_whole else []
    more = [_unfolded(call, line, report, not index) for index, call in enumerate(calls)]
    if len(calls) < len(line.calls()):
        more.append(f'<p class="left-out">{NO_ROOM}</p>')
    return (
        f'<details class="site" data-kind="{_kind(line.pairs[0])}" data-kinds="{kinds}"><summary>'
        f'<span class="number">{number}</span>{_what(line, report)}'
        f'<span class="cost{estimate}">'
        f"{bar(line.saving_seconds, report.lines[0].saving_seconds)}"
        f"<span>{text(rows.saving(line))}</span><small>{text(beneath)}</small></span>"
        f'<span class="who">{chart}<small>{who}</small></span>'
        f"</summary>{''.join(more)}</details>\n"
    )


def _table(report: Report, axis: RankAxis, share: float) -> Iterator[str]:
    """`share` is its part of the page's room for rows. Past that, rows lose their stacks first."""
    yield (
        f'<section class="card sites" data-columns="{"|".join(axis.labels)}">'
        '<div class="heads"><span>#</span><span>Line</span><span>Saving</span>'
        f"<span>{'Ranks' if axis.ranks else 'Processes'}</span></div>\n"
    )
    shown, size, is_folded = report.lines_shown(), 0, False
    for index, line in enumerate([*shown, *report.lines_folded()]):
        if size > BYTES_FOR_ALL_ROWS * share:
            left_out = words.counted(len(report.lines) - index, "more line")
            yield f'<p class="left-out">{left_out}. {NO_ROOM}</p>'
            break
        if index == len(shown):
            is_folded = True
            yield f'<details class="start-up"><summary>{sentences.folded(report)}</summary>'
        row = _line(index + 1, line, report, axis, size <= BYTES_FOR_WHOLE_ROWS * share)
        if not report.shows_all and size + len(row) > BYTES_FOR_ALL_ROWS * share:
            row = _line(index + 1, line, report, axis, False)
        size += 0 if report.shows_all else len(row.encode())
        yield row
    yield "</details></section>" if is_folded else "</section>"


def _sections(report: Report) -> Iterator[str]:
    shown = report.sections if report.shows_all else report.sections[:MOST_SECTIONS]
    for section in shown:
        yield (
            f'<section class="part"><h2>{text(health.section_title(section))} '
            f"<small>{sentences.headline(section)}: {health.states(section.everyone)}</small></h2>"
            + page_health.of_section(section, 1 / len(shown))
        )
        if section.lines:
            yield from _table(section, RankAxis(section.ranks()), 1 / len(shown))
        yield "</section>"
    if left_out := len(report.sections) - len(shown):
        yield f'<p class="notice">{words.counted(left_out, "more section")}. {NO_ROOM}</p>'


def _lines(report: Report) -> Iterator[str]:
    axis = RankAxis(report.ranks())
    if report.lines and report.lines[0].saving_seconds:
        ranked_jobs = sum(job.processes[0].rank is not None for job in report.jobs)
        by_rank = _by_rank(report, axis) if len(axis.ranks) > 1 and ranked_jobs == 1 else ""
        yield f'<div class="overview">{_by_kind(report)}{by_rank}</div>'
    if buttons := "".join(
        f'<button data-kind="{kind}" aria-pressed="false">{kind.replace("_", " ")}</button>'
        for kind in dict.fromkeys(map(_kind, report.pairs()))
    ):
        yield (
            '<div id="filters" hidden><input type="search" aria-label="Filter" '
            f'placeholder="Filter by file, function or stack">{buttons}<output></output></div>'
        )
    if report.sections:
        yield from _sections(report)
    elif report.lines:
        yield from _table(report, axis, 1)


def render(report: Report) -> Iterator[str]:
    style, script = (
        Path(__file__).with_suffix(suffix).read_text("utf-8") for suffix in (".css", ".js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    headline = sentences.headline(report)
    yield (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>cudaguard: {headline}</title><style>\n{style}</style></head><body>"
        '<header><button id="theme" hidden>Light / dark</button>'
        '<p class="brand">cudaguard report</p>'
        f"<h1>{headline}</h1>"
        f"<p>{text(sentences.extent(report))}. {sentences.standing(report) or ''}</p>"
        f"</header><main>{_tiles(report)}\n"
    )
    yield from _notices(report)
    yield from page_health.render(report)
    if report.comparison and (grown := report.comparison.grown):
        lines = listed(map(sentences.growth, grown))
        yield f'<section class="card" id="grown"><h2>Grown since the baseline</h2>{lines}</section>'
    yield from _lines(report)
    if report.comparison and (gone := report.comparison.gone):
        lines = listed(f"{sentences.subject(site)} at {sentences.place(site)}" for site in gone)
        yield f'<section class="card" id="gone"><h2>Gone since the baseline</h2>{lines}</section>'
    yield (
        f"</main><footer>{text(cost.EXPLANATION)}</footer>"
        f'<div id="reading" hidden></div><script>{script}</script></body></html>\n'
    )
