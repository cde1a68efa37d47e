"""The report as JSON. Later releases read it as a baseline, so add fields and change none."""

import json
from collections.abc import Iterator
from typing import Any

from cudaguard._findings import Frame
from cudaguard.commands.parsing import CommandError
from cudaguard.report.merging import Report
from cudaguard.report.processes import Fate, Process
from cudaguard.report.records import Record
from cudaguard.report.sites import Finding, Site, optional

FORMAT = "cudaguard-report"
VERSION = 1
HOW_TO_MAKE = "make one with `cudaguard report --format json LOG...`"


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


def _process(process: Process) -> Record:
    names = ("host", "pid", "rank", "program", "first_time", "last_time", "log")
    return {name: getattr(process, name) for name in names}


def render(report: Report) -> Iterator[str]:
    """One line for each item of a list, so that a stored report makes readable diffs."""
    damage, comparison = report.damage, report.comparison
    head = {
        "format": FORMAT,
        "version": VERSION,
        "since": report.since,
        "files": report.files,
        "processes": len(report.processes),
        "hosts": report.hosts(),
        "ranks": report.ranks(),
        "simulated": report.simulated() > 0,
        "totals": report.totals,
        "peak_bytes": report.peak_bytes(),
        "damaged_lines": damage.lines.total(),
        "damaged_files": damage.lines,
        "known": comparison.known if comparison else None,
    }
    lists = {
        "never_ended": map(_process, report.with_fate(Fate.NEVER_ENDED)),
        "replaced": map(_process, report.with_fate(Fate.REPLACED)),
        "sites": map(_site, report.sites),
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
    count = optional(record, "count", int) or 0
    return Site(record["id"], finding, package_file=record["package_file"], count=count)


def _stored_sites(report: Any) -> list[Site]:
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
    return [_stored_site(record) for record in sites]


def read_sites(path: str) -> list[Site]:
    try:
        with open(path, "rb") as file:
            content = file.read()
        if not content.strip():
            raise ValueError(f"it is empty; {HOW_TO_MAKE}")
        return _stored_sites(json.loads(content))
    except OSError as error:
        cause = error.strerror
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        cause = f"it is not one JSON document ({error}); {HOW_TO_MAKE}"
    except ValueError as error:
        cause = str(error)
    raise CommandError(f"--baseline={path} cannot be used: {cause}")
