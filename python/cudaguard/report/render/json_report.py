"""The report as JSON. Later releases read it as a baseline, so add fields and change none."""

import json
from collections.abc import Iterator
from typing import Any

from cudaguard.report.compare import baseline, stored
from cudaguard.report.read.fields import Frame, Place, Record
from cudaguard.report.read.findings import Finding, Holder, Snapshot
from cudaguard.report.read.processes import Process, State
from cudaguard.report.read.records import Fault
from cudaguard.report.render import figures
from cudaguard.report.table import strays, turns
from cudaguard.report.table.cards import Card
from cudaguard.report.table.groups import Group
from cudaguard.report.table.lines import Line
from cudaguard.report.table.report import Report, Shortage

_QUALITIES = ("direction", "explicit", "internal", "hidden", "work", "operator", "informational")


def _fields(source: Any, *names: str) -> Record:
    return {name: getattr(source, name) for name in names}


def _place(place: Place) -> Record:
    site = place.site.as_logged() if place.site.path else None
    return {"user_site": place.user_site and place.user_site.as_logged(), "site": site}


def _identity(found: Finding, calls: int, is_lower_bound: bool) -> Record:
    return {
        **_fields(found, "id", "kind", "action", "api"),
        **{k: v for k, v in _fields(found, *_QUALITIES).items() if v is not None},
        "site": found.place.site.as_logged(),
        "package_file": found.site.path,
        "first_bytes": found.bytes,
        "count": calls,
        "lower_bound": is_lower_bound,
    }


def _site(site: Group) -> Record:
    return _identity(site.finding, site.calls, site.is_lower_bound) | {
        **_fields(site, "bytes", "actions", "devices", "ranks"),
        "id": site.finding.site_id,
        "estimated": site.is_estimated,
        "wait_seconds": round(site.wait_seconds, 9),
        "cost_seconds": round(site.cost_seconds, 9),
        "reason": site.finding.reason,
        "processes": len(site.processes),
        "rank_counts": list(site.by_rank("tally.calls").values()),
        "rank_cost_seconds": [round(seconds, 9) for seconds in site.by_rank("cost").values()],
        **{
            name: list(map(Frame.as_logged, getattr(site.finding, name)))
            for name in ("python", "native", "imports")
        },
    }


def _part(part: Group, in_one_run: dict[str, int]) -> Record:
    found, user_site = part.finding, part.finding.place.user_site
    return _identity(found, part.calls, part.is_lower_bound) | {
        "site_id": found.site_id,
        "user_site": user_site and user_site.as_logged(),
        "user_package_file": user_site and found.line.path,
        "bytes": part.bytes,
        "saving_seconds": round(part.saving_seconds, 9),
        "count_in_one_run": in_one_run.get(found.id),
    }


def _line(line: Line, in_one_run: dict[str, int]) -> Record:
    return {
        **_place(line.finding.place._replace(site=line.parts[0].finding.place.site)),
        **figures.values(figures.OF_LINE, line),
        **_fields(line, "kinds", "saving_basis", "fix", "devices", "ranks"),
        "user": line.user or None,
        "package_file": line.finding.line.path,
        "lower_bound": line.is_lower_bound,
        "start_up": line.is_start_up,
        "processes": len(line.processes),
        "findings": [_part(part, in_one_run) for part in line.parts],
    }


def _process(process: Process) -> Record:
    wait, sizes = process.gauges.waiting, process.gauges._asdict().items()
    return {
        **_fields(process, "host", "pid", "first_time", "last_time", "log"),
        **_fields(process.start, "rank", "program", "labels"),
        **{name: size for name, size in sizes if name.endswith("_bytes")},
        "state": process.state.value,
        "idle_seconds": process.gauges.idle_seconds,
        "waiting": wait and _place(wait.place) | _fields(wait, "api", "seconds"),
    }


def _figures(job: Report) -> Record:
    states = {state.value: len(job.in_state(state)) for state in State}
    values = figures.values(figures.OF_JOB, job) | {"peak_bytes": job.most("peak_bytes") or 0}
    return {"processes": len(job.processes), "states": states} | values


def _job(job: Report) -> Record:
    names = {name: value or None for name, value in job.name if name != "script"}
    return names | {"scripts": job.scripts} | _figures(job)


def holder(one: Holder) -> Record:
    flags = {name: True for name in ("cached", "fragmented", "estimated") if getattr(one, name)}
    return _place(one.place) | _fields(one, "library", "bytes") | flags


def _holdings(snapshot: Snapshot) -> Record:
    figures = _fields(snapshot, "device", "held_bytes", "used_bytes", "tensors")
    return figures | {"holders": list(map(holder, snapshot.holders))}


def _card(card: Card) -> Record:
    return _fields(card, "host", "uuid", "number", "held_bytes", "idle_bytes") | {
        "processes": [_process(one.process) | _holdings(one.snapshot) for one in card.tenants]
    }


def _shortage(shortage: Shortage) -> Record:
    group, snapshot = shortage.group, shortage.snapshot
    return {
        **_fields(group.finding, "id", "kind"),
        **_place(group.finding.place),
        **_holdings(snapshot),
        "bytes": snapshot.bytes,
        "count": group.calls,
        "lower_bound": group.is_lower_bound,
        "last_time": shortage.last_time,
        "process": _process(shortage.process),
        "others": [
            other._asdict() | {"holder": other.holder and holder(other.holder)}
            for other in snapshot.others
        ],
    }


def _section(report: Report, in_one_run: dict[str, int]) -> Record:
    """The fields that a section has in common with the whole report."""
    unended = [process for process in report.processes if not process.has_end]
    raised = [(p, *p.exception) for p in report.processes if p.exception]
    turn = turns.of_main_loop(report.rows) if report.is_one_job else None
    return {
        **_figures(report),
        **_fields(report, "ranks", "totals"),
        "hosts": sorted({process.host for process in report.processes}),
        "simulated": any(process.start.simulated for process in report.processes),
        "peak_unreliable": report.is_peak_unreliable,
        "known": report.site_counts[1] if report.comparison else None,
        "turn": turn
        and _place(turn.finding.place) | _fields(turn, "turns", "waits", "bytes", "launches"),
        "runs": [_fields(run, "status", "signal", "timed_out") for run in report.runs.values()],
        "exceptions": [{"type": t, "rank": p.start.rank} | _place(at) for p, t, at in raised],
        "uncomputed": [
            _place(f.place) | _fields(f, "operation", "sizes") for f in report.uncomputed
        ],
        "stray_contexts": [
            _place(row.finding.place) | {"device": gpu, "rank": rank, "fix": fix}
            for row, gpu, rank, fix in strays.find(report.rows)
        ],
        "never_ended": [_process(process) for process in unended if not process.is_replaced],
        "replaced": [_process(process) for process in unended if process.is_replaced],
        "jobs": list(map(_job, report.jobs)),
        "out_of_memory": list(map(_shortage, report.shortages)),
        "peak": report.peak and {"process": _process(report.peak[0])} | _holdings(report.peak[1]),
        "growing": [holder(one) | {"process": _process(process)} for process, one in report.leaks],
        "cards": list(map(_card, report.cards)),
        "lines": [_line(line, in_one_run) for line in report.lines],
        "sites": list(map(_site, report.sites)),
    }


def _text(value: Any) -> str:
    """Each object of a list has a line of its own, so that a stored report makes readable diffs."""
    if type(value) is list and value and type(value[0]) is dict:
        return "[" + ",".join(f"\n  {json.dumps(item)}" for item in value) + "]"
    return json.dumps(value)


def render(report: Report) -> Iterator[str]:
    logs, comparison, own = report.logs, report.comparison, baseline.of(report)
    in_one_run = {entry.finding.id: entry.calls for entry in own.entries}
    whole = {
        "format": stored.REPORT_FORMAT,
        "version": stored.VERSION,
        **_fields(logs, "since", "files"),
        **_fields(own, "has_user_sites", "has_context"),
        "launches_in_one_run": own.launches,
        "damaged_lines": logs.damage.lines.total(),
        "damaged_files": logs.damage.lines,
        "missing_files": sorted(logs.damage.files[Fault.MISSING]),
        **_section(report, in_one_run),
        "by": "device" if report.by_card else report.by,
        "sections": [{"value": s.name[0][1] or None} | _section(s, {}) for s in report.sections],
        "grown": [
            {"what": what, "baseline": then, "now": now, "at": at and at.place.site.as_logged()}
            for what, then, now, at in (comparison.grown if comparison else [])
        ],
        "gone": [_identity(*entry) for entry in comparison.gone] if comparison else [],
    }
    yield "{\n" + ",\n".join(f' "{name}": {_text(v)}' for name, v in whole.items()) + "\n}\n"
