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
from cudaguard.report import cost, sentences, words
from cudaguard.report.charts import RankAxis, Worded
from cudaguard.report.merging import Report
from cudaguard.report.processes import Fate
from cudaguard.report.sites import KINDS, UNKNOWN, Site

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


def _measure_by_rank(site: Site) -> tuple[Sequence[float], Worded]:
    """Cost, or calls where the site has none."""
    if site.seconds:
        return site.by_rank.seconds, words.duration
    return site.by_rank.counts, lambda count: words.counted(int(count), "call")


def _tiles(report: Report) -> str:
    measured = sum(site.wait_seconds for site in report.sites)
    estimated = sum(site.estimated_seconds for site in report.sites)
    tiles = {
        "Measured waiting": words.duration(measured) if measured else "-",
        "Estimated besides": "~" + words.duration(estimated) if estimated else "-",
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


def _by_kind(sites: Sequence[Site]) -> str:
    seconds: dict[str, float] = defaultdict(float)
    for site in sites:
        seconds[_kind(site)] += site.seconds
    costly = sorted((kind for kind in seconds if seconds[kind]), key=lambda kind: -seconds[kind])
    largest = seconds[costly[0]]
    rows = "".join(
        f'<div data-kind="{kind}">{_row(kind, seconds[kind], largest, words.duration)}</div>'
        for kind in costly
    )
    return f'<section class="card"><h2>Cost by kind</h2><div class="rows">{rows}</div></section>'


def _by_rank(report: Report, axis: RankAxis) -> str:
    seconds = dict.fromkeys(axis.ranks, 0.0)
    for site in report.sites:
        for rank, more in zip(site.by_rank.ranks, site.by_rank.seconds, strict=True):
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
        f'<section class="card" id="by-rank"><h2>Cost by rank{key}</h2>'
        f"{axis.chart(seconds.items(), words.duration, lost)}"
        f"{axis.scale()}<small>{caption}</small></section>"
    )


def _stack(title: str, frames: Sequence[Frame], site: Site, unfolded: bool = False) -> str:
    if not frames:
        return ""
    lines = "".join(
        ('<li class="here">' if frame == site.finding.frame else "<li>")
        + f"{_text(str(frame))}</li>"
        for frame in frames
    )
    return (
        f'<details class="stack"{" open" if unfolded else ""}><summary>{title} '
        f"<small>{words.counted(len(frames), 'frame')}</small></summary><ol>{lines}</ol></details>"
    )


def _heaviest_ranks(site: Site) -> str:
    columns = site.by_rank
    if len(columns.ranks) < 2:
        return ""
    values, worded = _measure_by_rank(site)
    heaviest = heapq.nlargest(HEAVIEST_RANKS, range(len(values)), values.__getitem__)
    rows = {f"rank {columns.ranks[index]}": values[index] for index in heaviest}
    if len(values) > HEAVIEST_RANKS:
        rows["median"] = statistics.median(values)
    lines = "".join(
        f"<div>{_row(name, value, values[heaviest[0]], worded)}</div>"
        for name, value in rows.items()
    )
    return f'<h3>Heaviest ranks</h3><div class="rows">{lines}</div>'


def _unfolded(site: Site, report: Report) -> str:
    finding = site.finding
    facts = {
        "Call": finding.api,
        "Because": finding.reason,
        "Action": ", ".join(sorted(site.actions)).replace("_", " "),
        "Device": words.numbered("GPU", sorted(site.devices)) if site.devices else None,
        "Hit by": sentences.who(site, most_runs=100),
        "Baseline": sentences.crowding(site, report),
        "Id": site.id,
    }
    listed = "".join(
        f"<dt>{name}</dt><dd>{_text(fact)}</dd>" for name, fact in facts.items() if fact
    )
    stacks = (
        _stack("Python stack", finding.python, site, unfolded=True)
        + _stack("Native stack", finding.native, site, unfolded=not finding.python)
        + _stack("Imports", finding.imports if len(finding.imports) > 1 else (), site)
    )
    beside = f"<dl>{listed}</dl>{_heaviest_ranks(site)}"
    return f'<div class="more"><div>{stacks}</div><div>{beside}</div></div>'


def _site(number: int, site: Site, report: Report, axis: RankAxis) -> str:
    columns, chart = site.by_rank, ""
    if len(axis.ranks) > 1 and columns.ranks:
        values, worded = _measure_by_rank(site)
        chart = axis.chart(zip(columns.ranks, values, strict=True), worded)
    badge = f'<b class="violation">{sentences.action(site)}</b>' if site.is_violation else ""
    shown_cost = sentences.cost(site)
    estimate = " estimate" if shown_cost.startswith("~") else ""
    return (
        f'<details class="site" data-kind="{_kind(site)}"><summary>'
        f'<span class="number">{number}</span>'
        f'<span class="what"><code>{_text(sentences.place(site))}</code>'
        f"<small><b>{_text(sentences.subject(site))}</b> "
        f"{sentences.amount(site)}{badge}</small></span>"
        f'<span class="cost{estimate}">{_bar(site.seconds, report.sites[0].seconds)}'
        f"<span>{shown_cost}</span></span>"
        f'<span class="who">{chart}<small>{sentences.who(site, most_runs=3)}</small></span>'
        f"</summary>{_unfolded(site, report)}</details>\n"
    )


def _sites(report: Report, axis: RankAxis) -> Iterator[str]:
    if report.sites[0].seconds:
        by_rank = _by_rank(report, axis) if len(axis.ranks) > 1 else ""
        yield f'<div class="overview">{_by_kind(report.sites)}{by_rank}</div>'
    buttons = "".join(
        f'<button data-kind="{kind}" aria-pressed="false">{kind.replace("_", " ")}</button>'
        for kind in dict.fromkeys(map(_kind, report.sites))
    )
    yield (
        '<div id="filters" hidden><input type="search" aria-label="Filter" '
        f'placeholder="Filter by file, function or stack">{buttons}<output></output></div>'
        f'<section class="card" id="sites" data-columns="{"|".join(axis.labels)}">'
        '<div class="heads"><span>#</span><span>Site</span><span>Cost</span>'
        f"<span>{'Ranks' if axis.ranks else 'Processes'}</span></div>\n"
    )
    for number, site in enumerate(report.sites, 1):
        yield _site(number, site, report, axis)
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
    if report.sites:
        yield from _sites(report, RankAxis(report.ranks()))
    if report.comparison and (gone := report.comparison.gone):
        lines = _list(f"{sentences.subject(site)} at {sentences.place(site)}" for site in gone)
        yield f'<section class="card" id="gone"><h2>Gone since the baseline</h2>{lines}</section>'
    yield (
        f"</main><footer>{cost.EXPLANATION}</footer>"
        f'<div id="reading" hidden></div><script>{script}</script></body></html>\n'
    )
