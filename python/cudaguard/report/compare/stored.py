"""Writes and reads `--format=baseline` files, and reads a JSON report as a baseline."""

import json
from collections.abc import Iterator
from typing import Any

from cudaguard._messages import CommandError
from cudaguard.report.compare.baseline import Baseline, libraries_in
from cudaguard.report.read import upgrade
from cudaguard.report.read.fields import Record, count_in, list_in, optional
from cudaguard.report.read.findings import UNKNOWN, finding_of
from cudaguard.report.table.groups import grouped
from cudaguard.report.table.report import Entry

FORMAT, REPORT_FORMAT, VERSION = "cudaguard-baseline", "cudaguard-report", 1
COLUMNS = ("function", "line", "kind", "direction", "api", "bytes", "calls", "at_least", "inside")
LARGEST_FILE = 256 << 20
HOW_TO_MAKE = "make one with `cudaguard report --format=baseline LOG...`"


def _frame(file: str, function: Any, position: Any) -> Record:
    if type(position) is str:
        return {"module": file, "function": function, "offset": int(position, 16)}
    return {"file": file, "function": function, "line": position}


def _columns(entry: Entry) -> list[Any]:
    found, site, line = entry.finding, entry.finding.site, entry.finding.line
    function = found.id if found.kind == UNKNOWN else line.function
    # An audit samples a storm, so its count and its first call differ from run to run.
    figures = [None, 0, 0] if found.kind == "storm" else [found.api, found.bytes, entry.calls]
    inside = None if site == line else [site.path, site.function, site.written_position]
    what = found.kind, found.direction
    return [function, line.written_position, *what, *figures, entry.is_lower_bound, inside]


def write(baseline: Baseline) -> Iterator[str]:
    """Each entry has a line of its own, and their order is stable, so that diffs are small."""
    names = ("has_user_sites", "has_context", "launches", "peak_bytes")
    head = {"format": FORMAT, "version": VERSION} | {n: getattr(baseline, n) for n in names}
    head |= {"libraries": sorted(baseline.libraries), "columns": COLUMNS}
    yield "{\n" + "".join(f' "{name}": {json.dumps(value)},\n' for name, value in head.items())
    files = []
    for file, own in sorted(grouped(baseline.entries, lambda e: e.finding.line.path).items()):
        rows = sorted((entry.finding.line.position, json.dumps(_columns(entry))) for entry in own)
        files.append(f"\n  {json.dumps(file)}: [" + ",".join(f"\n   {r}" for _, r in rows) + "]")
    yield f' "files": {{{",".join(files)}}}\n}}\n'


def _entry(record: Record) -> Entry:
    finding = upgrade.finding(finding_of(record | {"bytes": record.get("first_bytes")}), record)
    calls = count_in(record, "count_in_one_run") or count_in(record, "count") or 0
    return Entry(finding, calls, record.get("lower_bound") is True)


def _from_columns(file: str, columns: list[Any]) -> Entry:
    row = dict(zip(COLUMNS, columns, strict=False))
    line, inside = _frame(file, row["function"], row["line"]), row["inside"]
    place = {"site": _frame(*inside) if inside else line, "user_site": line}
    names = {"id": row["function"] if row["kind"] == UNKNOWN else "", "action": "logged"}
    files = {"package_file": inside[0] if inside else file, "user_package_file": file}
    figures = {"first_bytes": row["bytes"], "count": row["calls"], "lower_bound": row["at_least"]}
    return _entry(row | names | place | files | figures)


def _from_baseline(stored: Record) -> Baseline:
    return Baseline(
        [_from_columns(file, row) for file, rows in stored["files"].items() for row in rows],
        stored.get("has_user_sites") is True,
        set(list_in(stored, "libraries", str)),
        stored.get("has_context") is not False,
        count_in(stored, "launches"),
        count_in(stored, "peak_bytes"),
    )


def _from_report(stored: Record) -> Baseline:
    if stored.get("known") is not None:
        raise ValueError("it was made with --baseline, so it lacks the sites that were known then")
    entries = sites = list(map(_entry, stored["sites"]))
    if has_user_sites := stored.get("has_user_sites") is True:
        records = (record for line in stored["lines"] for record in line["findings"])
        by_id = {record["id"]: record for record in records if not record.get("informational")}
        entries = list(map(_entry, by_id.values()))
    findings = [site.finding for site in sites]
    launches = count_in(optional(stored, "totals", dict) or {}, "launches")
    return Baseline(
        entries,
        has_user_sites,
        libraries_in(findings, entries),
        stored.get("has_context", bool(launches) or any(map(upgrade.shows_context, findings))),
        count_in(stored, "launches_in_one_run") or launches,
        count_in(stored, "peak_bytes"),
    )


def _parse(content: bytes) -> Baseline:
    if len(content) > LARGEST_FILE:
        raise ValueError(f"it is larger than {LARGEST_FILE >> 20} MiB; {HOW_TO_MAKE}")
    if not content or content.isspace():
        raise ValueError(f"it is empty; {HOW_TO_MAKE}")
    stored = json.loads(content)
    if type(stored) is not dict or stored.get("format") not in (FORMAT, REPORT_FORMAT):
        raise ValueError(f"it is not a report or a baseline; {HOW_TO_MAKE}")
    if stored["version"] > VERSION:
        raise ValueError(
            f"it is in report format {stored['version']}, which is newer than this cudaguard "
            f"reads (format {VERSION}); upgrade cudaguard"
        )
    return _from_baseline(stored) if stored["format"] == FORMAT else _from_report(stored)


def read(path: str) -> Baseline:
    try:
        with open(path, "rb") as file:
            return _parse(file.read(LARGEST_FILE + 1))
    except OSError as error:
        cause = error.strerror
    except MemoryError:
        cause = f"it is too large for the memory here; {HOW_TO_MAKE}"
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        cause = f"it is not one JSON document ({error}); {HOW_TO_MAKE}"
    except KeyError as error:
        is_in_head = error.args[0] in ("version", "sites", "lines", "files")
        cause = (
            f"{'it' if is_in_head else 'one of its sites'} has no {error.args[0]}; {HOW_TO_MAKE}"
        )
    except (AttributeError, IndexError, TypeError):
        cause = f"one of its fields has the wrong type; {HOW_TO_MAKE}"
    except ValueError as error:
        cause = str(error)
    raise CommandError(f"--baseline={path} cannot be used: {cause}")
