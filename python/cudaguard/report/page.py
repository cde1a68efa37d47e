"""The report as one HTML file that loads nothing. It is complete without its script."""

import base64
import hashlib
import heapq
import html
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cudaguard._findings import Frame
from cudaguard.commands.parsing import printable
from cudaguard.report import cost, rows, sentences, words
from cudaguard.report.charts import RankAxis, Worded
from cudaguard.report.lines import Line
from cudaguard.report.merging import Report
from cudaguard.report.processes import Fate
from cudaguard.report.sites import KINDS, UNKNOWN, Site
from cudaguard.report.source_text import source_of

HEAVIEST_RANKS = 5
MOST_PROCESSES_NAMED = 1000


def _text(text: str) -> str:
    """Everything that came from a log goes through here."""
    return html.escape(printable(text))


def _list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{_text(line)}</li>" for line in lines) + "</ul>"


def _kind(site: Site) -> str:
    return site.finding.kind if site.finding.kind in KINDS else UNKNOWN


def _bar(value: float, largest: float) -> str:
    fill = f'<i style="width:{value / largest:.1%}"></i>' if value else ""
    return f'<span class="bar">{fill}</span>'


def _row(name: str, value: float, largest: float, worded: Worded) -> str:
    return f"<span>{name}</span>{_bar(value, largest)}<span>{worded(value)}</span>"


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
    if peak := report.peak_bytes():
        tiles["Peak GPU memory"] = words.size(peak)
    items = (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in tiles.items())
    return f'<dl class="tiles">{"".join(items)}</dl>'


def _notices(report: Report) -> Iterator[str]:
    if simulation := sentences.simulation(report):
        yield f'<p class="notice alarm" id="simulated">{_text(simulation)}</p>'
    for sentence, processes in sentences.unfinished(report):
        names = [sentences.process_name(process) for process in processes[:MOST_PROCESSES_NAMED]]
        if len(names) < len(processes):
            names.append(f"and {len(processes) - len(names):,} more")
        style = "notice alarm" if processes[0].fate is Fate.NEVER_ENDED else "notice"
        yield f'<details class="{style}"><summary>{sentence}</summary>{_list(names)}</details>'
    for note in sentences.omissions(report):
        yield f'<p class="notice">{_text(note)}</p>'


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
    lost = [p.rank for p in report.with_fate(Fate.NEVER_ENDED) if p.rank is not None]
    worst = max(seconds, key=seconds.__getitem__)
    caption = (
        f"Most: rank {worst}, {words.duration(seconds[worst])}. "
        f"Median: {words.duration(statistics.median(seconds.values()))}."
    )
    if axis.ranks_per_column > 1:
        caption += f" A column is the largest of {axis.ranks_per_column} ranks."
    key = '<span class="key">never ended</span>' if lost else ""
    return (
        f'<section class="card" id="by-rank"><h2>Saving by rank{key}</h2>'
        f"{axis.chart(seconds.items(), words.duration, lost)}"
        f"{axis.scale()}<small>{caption}</small></section>"
    )


def _stack(title: str, frames: Sequence[Frame], site: Site, unfolded: bool = False) -> str:
    if not frames:
        return ""
    lines = "".join(
        ('<li class="here">' if frame in (site.finding.frame, site.finding.line) else "<li>")
        + f"{_text(str(frame))}</li>"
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
    badge = f'<b class="violation">{_text(rows.action(call) or "")}</b>' if is_violation else ""
    inside = rows.inside(call)
    return (
        f'<small class="call" data-kind="{_kind(call[-1])}"><b>{_text(rows.subject(call))}</b> '
        f"{sentences.amount(call[0])}{badge}"
        + (f'<span class="inside">{_text(inside)}</span>' if inside else "")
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
    listed = "".join(
        f"<dt>{name}</dt><dd>{_text(fact)}</dd>" for name, fact in facts.items() if fact
    )
    stacks = (
        _stack("Python stack", finding.python, site, unfolded=is_first)
        + _stack("Native stack", finding.native, site, unfolded=is_first and not finding.python)
        + _stack("Imports", finding.imports if len(finding.imports) > 1 else (), site)
    )
    title = f'<p class="what">{_call(call)}</p>' if len(call) < len(line.pairs) else ""
    beside = f"<dl>{listed}</dl>{_heaviest_ranks(line) if is_first else ''}"
    return f'<div class="more"><div>{title}{stacks}</div><div>{beside}</div></div>'


def _what(line: Line, report: Report) -> str:
    source, fix = source_of(line), rows.advice(line)
    calls, left_out = rows.calls_shown(line, report)
    return (
        f'<span class="what"><code>{_text(rows.place(line))}</code>'
        + (f"<samp>{_text(source)}</samp>" if source else "")
        + "".join(map(_call, calls))
        + (f"<small>and {left_out:,} more</small>" if left_out else "")
        + (f'<small class="fix">Fix: {_text(fix)}</small>' if fix else "")
        + "</span>"
    )


def _line(number: int, line: Line, report: Report, axis: RankAxis) -> str:
    columns, chart = line.by_rank, ""
    if len(axis.ranks) > 1 and columns.ranks:
        values, worded = _measure_by_rank(line)
        chart = axis.chart(zip(columns.ranks, values, strict=True), worded)
    estimate = "" if line.saving_basis == "measured" else " estimate"
    figures = {"of the run": rows.share(line), "calls a second": rows.rate(line)}
    beneath = ", ".join(f"{figure} {unit}" for unit, figure in figures.items() if figure != "-")
    who = "; ".join(filter(None, [sentences.who(line, most_runs=3), rows.devices(line)]))
    kinds = " ".join(dict.fromkeys(map(_kind, line.pairs)))
    more = (_unfolded(call, line, report, not index) for index, call in enumerate(line.calls()))
    return (
        f'<details class="site" data-kind="{_kind(line.pairs[0])}" data-kinds="{kinds}"><summary>'
        f'<span class="number">{number}</span>{_what(line, report)}'
        f'<span class="cost{estimate}">'
        f"{_bar(line.saving_seconds, report.lines[0].saving_seconds)}"
        f"<span>{_text(rows.saving(line))}</span><small>{_text(beneath)}</small></span>"
        f'<span class="who">{chart}<small>{who}</small></span>'
        f"</summary>{''.join(more)}</details>\n"
    )


def _lines(report: Report, axis: RankAxis) -> Iterator[str]:
    if report.lines[0].saving_seconds:
        by_rank = _by_rank(report, axis) if len(axis.ranks) > 1 else ""
        yield f'<div class="overview">{_by_kind(report)}{by_rank}</div>'
    buttons = "".join(
        f'<button data-kind="{kind}" aria-pressed="false">{kind.replace("_", " ")}</button>'
        for kind in dict.fromkeys(map(_kind, report.pairs()))
    )
    yield (
        '<div id="filters" hidden><input type="search" aria-label="Filter" '
        f'placeholder="Filter by file, function or stack">{buttons}<output></output></div>'
        f'<section class="card" id="sites" data-columns="{"|".join(axis.labels)}">'
        '<div class="heads"><span>#</span><span>Line</span><span>Saving</span>'
        f"<span>{'Ranks' if axis.ranks else 'Processes'}</span></div>\n"
    )
    shown = report.lines_shown()
    for number, line in enumerate(shown, 1):
        yield _line(number, line, report, axis)
    if folded := sentences.folded(report):
        yield f'<details id="start-up"><summary>{folded}</summary>'
        for number, line in enumerate(report.lines_folded(), len(shown) + 1):
            yield _line(number, line, report, axis)
        yield "</details>"
    yield "</section>"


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
        f"<h1>{headline}</h1><p>{sentences.extent(report)}. {sentences.standing(report) or ''}</p>"
        f"</header><main>{_tiles(report)}\n"
    )
    yield from _notices(report)
    if report.comparison and (grown := report.comparison.grown):
        lines = _list(map(sentences.growth, grown))
        yield f'<section class="card" id="grown"><h2>Grown since the baseline</h2>{lines}</section>'
    if report.lines:
        yield from _lines(report, RankAxis(report.ranks()))
    if report.comparison and (gone := report.comparison.gone):
        lines = _list(f"{sentences.subject(site)} at {sentences.place(site)}" for site in gone)
        yield f'<section class="card" id="gone"><h2>Gone since the baseline</h2>{lines}</section>'
    yield (
        f"</main><footer>{_text(cost.EXPLANATION)}</footer>"
        f'<div id="reading" hidden></div><script>{script}</script></body></html>\n'
    )
