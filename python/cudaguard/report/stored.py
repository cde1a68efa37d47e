"""The report as JSON. Later releases read it as a baseline, so add fields and change none."""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from cudaguard._findings import Frame
from cudaguard.commands.parsing import CommandError
from cudaguard.report import rows
from cudaguard.report.jobs import Job
from cudaguard.report.lines import Line
from cudaguard.report.merging import Grown, Report, Shortage
from cudaguard.report.processes import Fate, Process
from cudaguard.report.records import Record, optional
from cudaguard.report.sites import Finding, Site
from cudaguard.report.states import State, state_of

FORMAT = "cudaguard-report"
VERSION = 1
HOW_TO_MAKE = "make one with `cudaguard report --format json LOG...`"


@dataclass
class Baseline:
    """A figure that it lacks is None."""

    sites: list[Site]
    pairs: list[Site] | None
    is_older: bool
    """Whether its logs came from a release that did not know the user's line."""
    launches: int | None
    peak_bytes: int | None


def _frame(frame: Frame) -> Record:
    if frame.file is not None:
        return {"file": frame.file, "line": frame.line, "function": frame.function}
    return {"module": frame.module, "offset": frame.offset, "function": frame.function}


def _identity(site: Site) -> Record:
    """All that a comparison needs."""
    finding = site.finding
    names = ("direction", "explicit", "internal", "hidden", "work")
    details = {name: getattr(finding, name) for name in names}
    return {
        "id": site.id,
        "kind": finding.kind,
        **{name: value for name, value in details.items() if value is not None},
        "site": _frame(finding.frame),
        "package_file": site.package_file,
        "action": finding.action,
        "api": finding.api,
        "first_bytes": finding.bytes,
        "count": site.count,
        "lower_bound": site.is_lower_bound,
    }


def _site(site: Site) -> Record:
    finding = site.finding
    return _identity(site) | {
        "bytes": site.bytes,
        "estimated": site.sampled,
        "wait_seconds": round(site.wait_seconds, 9),
        "cost_seconds": round(site.seconds, 9),
        "actions": sorted(site.actions),
        "reason": finding.reason,
        "devices": sorted(site.devices),
        "processes": site.processes,
        "ranks": list(site.by_rank.ranks),
        "rank_counts": [int(count) for count in site.by_rank.counts],
        "rank_cost_seconds": [round(seconds, 9) for seconds in site.by_rank.seconds],
        "python": [_frame(frame) for frame in finding.python],
        "native": [_frame(frame) for frame in finding.native],
        "imports": [_frame(frame) for frame in finding.imports],
    }


def _pair(pair: Site) -> Record:
    user_frame = pair.finding.user_frame
    return _identity(pair) | {
        "site_id": pair.finding.site_id or pair.id,
        "user_site": user_frame and _frame(user_frame),
        "user_package_file": user_frame and pair.line_file,
        "saving_seconds": round(pair.saving_seconds, 9),
    }


def _line(line: Line) -> Record:
    return {
        "user_site": _frame(line.frame) if line.is_users else None,
        "user": line.user or None,
        "site": _frame(line.pairs[0].finding.frame),
        "package_file": line.package_file,
        "kinds": sorted(line.kinds),
        "count": line.count,
        "lower_bound": any(pair.is_lower_bound for pair in line.pairs),
        "saving_seconds": round(line.saving_seconds, 9),
        "saving_basis": line.saving_basis,
        "run_seconds": round(line.run_seconds, 6),
        "start_up": line.is_start_up,
        "fix": rows.advice(line),
        "devices": line.devices,
        "processes": line.processes,
        "ranks": list(line.by_rank.ranks),
        "findings": [_pair(pair) for pair in line.pairs],
    }


def _grown(grown: Grown) -> Record:
    place = grown.site and _frame(grown.site.finding.frame)
    return {"what": grown.what, "baseline": grown.then, "now": grown.now, "at": place}


def _places(user_frame: Frame | None, frame: Frame | None) -> Record:
    return {"user_site": user_frame and _frame(user_frame), "site": frame and _frame(frame)}


def _process(process: Process, report: Report) -> Record:
    names = ("host", "pid", "rank", "program", "first_time", "last_time", "log", "labels")
    sizes = ("peak_bytes", "held_bytes", "used_bytes", "pinned_bytes", "peak_pinned_bytes")
    wait = process.gauges.waiting
    return {
        **{name: getattr(process, name) for name in names},
        "state": state_of(process, report.now).value,
        **{name: getattr(process.gauges, name) for name in sizes},
        "waiting": wait
        and _places(wait.user_frame, wait.frame) | {"api": wait.api, "seconds": wait.seconds},
    }


def _figures(job: Job) -> Record:
    return {
        "states": {state.value: job.states[state] for state in State},
        **dataclasses.asdict(job.memory),
        "out_of_memory_errors": job.out_of_memory,
        "saving_seconds": round(job.saving_seconds, 9),
        "run_seconds": round(job.run_seconds, 6),
    }


def _job(job: Job) -> Record:
    names = {name: dict(job.name)[name] or None for name in ("user", "job")}
    return names | {"scripts": job.scripts(), "processes": len(job.processes)} | _figures(job)


def _shortage(shortage: Shortage, report: Report) -> Record:
    pair, snapshot = shortage.pair, shortage.snapshot
    return {
        "id": pair.id,
        "kind": pair.finding.kind,
        **_places(pair.finding.user_frame, pair.finding.frame),
        "count": pair.count,
        "lower_bound": pair.is_lower_bound,
        "last_time": shortage.last_time,
        "process": _process(shortage.process, report),
        "device": snapshot.device,
        "bytes": snapshot.asked_bytes,
        "held_bytes": snapshot.held_bytes,
        "holders": [
            _places(one.user_frame, one.frame) | {"library": one.library, "bytes": one.bytes}
            for one in snapshot.holders
        ],
    }


def _parts(report: Report) -> tuple[Record, dict[str, Iterable[Record]]]:
    """The single values and the lists that a section has too."""
    values = {
        "processes": len(report.processes),
        "hosts": report.hosts(),
        "ranks": report.ranks(),
        "simulated": report.simulated() > 0,
        "totals": report.totals,
        **_figures(report.everyone),
        "known": report.comparison.known if report.comparison else None,
    }
    return values, {
        "never_ended": (_process(p, report) for p in report.with_fate(Fate.NEVER_ENDED)),
        "replaced": (_process(p, report) for p in report.with_fate(Fate.REPLACED)),
        "jobs": map(_job, report.jobs),
        "out_of_memory": (_shortage(shortage, report) for shortage in report.shortages),
        "lines": map(_line, report.lines),
        "sites": map(_site, report.sites),
    }


def _section(section: Report) -> Record:
    ((_, value),) = section.everyone.name
    values, lists = _parts(section)
    return {"value": value or None} | values | {name: list(items) for name, items in lists.items()}


def render(report: Report) -> Iterator[str]:
    """One line for each item of a list, so that a stored report makes readable diffs."""
    damage, comparison = report.damage, report.comparison
    values, lists = _parts(report)
    head = {
        "format": FORMAT,
        "version": VERSION,
        "since": report.since,
        "by": report.selection.by,
        "files": report.files,
        "has_user_sites": report.has_user_sites(),
        **values,
        "damaged_lines": damage.lines.total(),
        "damaged_files": damage.lines,
        "missing_files": damage.missing,
    }
    lists |= {
        "sections": map(_section, report.sections),
        "grown": map(_grown, comparison.grown if comparison else []),
        "gone": map(_identity, comparison.gone if comparison else []),
    }
    yield "{\n" + ",\n".join(f' "{name}": {json.dumps(value)}' for name, value in head.items())
    for name, items in lists.items():
        yield f',\n "{name}": ['
        for index, item in enumerate(items):
            yield ("," if index else "") + "\n  " + json.dumps(item)
        yield "]"
    yield "\n}\n"


def _stored_site(record: Any) -> Site:
    needed = {"id": str, "kind": str, "action": str, "site": dict, "package_file": str}
    for name, expected in needed.items():
        if type(record) is not dict or type(record.get(name)) is not expected:
            raise ValueError(f"one of its sites has no {name}")
    finding = Finding.of(record | {"bytes": record.get("first_bytes")})
    site = Site(record["id"], finding, count=max(optional(record, "count", int) or 0, 0))
    site.package_file = record["package_file"]
    site.is_lower_bound = record.get("lower_bound") is True
    site.line_file = finding.user_package_file or site.package_file
    return site


def _stored_pairs(report: Record) -> list[Site] | None:
    lines = optional(report, "lines", list)
    if lines is None or report.get("has_user_sites") is not True:
        return None
    if not all(type(line) is dict and optional(line, "findings", list) for line in lines):
        raise ValueError("one of its lines has no findings")
    return [_stored_site(record) for line in lines for record in line["findings"]]


def _baseline(report: Any) -> Baseline:
    if type(report) is not dict or report.get("format") != FORMAT:
        raise ValueError(f"it is not a report; {HOW_TO_MAKE}")
    version, sites = optional(report, "version", int), optional(report, "sites", list)
    if version is not None and version > VERSION:
        raise ValueError(
            f"it is in report format {version}, which is newer than this cudaguard reads "
            f"(format {VERSION}); upgrade cudaguard"
        )
    if version is None or sites is None:
        raise ValueError(f"it has no {'version' if version is None else 'sites'}; {HOW_TO_MAKE}")
    if report.get("known") is not None:
        raise ValueError("it was made with --baseline, so it lacks the sites that were known then")
    return Baseline(
        sites=[_stored_site(record) for record in sites],
        pairs=_stored_pairs(report),
        is_older=report.get("has_user_sites") is not True,
        launches=optional(optional(report, "totals", dict) or {}, "launches", int),
        peak_bytes=optional(report, "peak_bytes", int),
    )


def read_baseline(path: str) -> Baseline:
    try:
        with open(path, "rb") as file:
            content = file.read()
        if not content.strip():
            raise ValueError(f"it is empty; {HOW_TO_MAKE}")
        return _baseline(json.loads(content))
    except OSError as error:
        cause = error.strerror
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        cause = f"it is not one JSON document ({error}); {HOW_TO_MAKE}"
    except ValueError as error:
        cause = str(error)
    raise CommandError(f"--baseline={path} cannot be used: {cause}")
