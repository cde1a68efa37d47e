"""The steps of `cudaguard report`, and its exit status."""

import argparse
import contextlib
import dataclasses
import gc
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from fractions import Fraction

from cudaguard._messages import CommandError, say
from cudaguard.commands import quantities
from cudaguard.commands.progress import Progress
from cudaguard.commands.selection import Selection
from cudaguard.report import words
from cudaguard.report.compare import baseline, comparison, doubts, stored
from cudaguard.report.compare.baseline import Baseline
from cudaguard.report.read import files
from cudaguard.report.read.logs import Logs
from cudaguard.report.render import (
    github,
    json_report,
    page,
    prometheus,
    sentences,
    suppressions,
    text,
)
from cudaguard.report.table.report import Report

RENDERERS: dict[str, Callable[[Report], Iterable[str]]] = {
    "text": text.render,
    "json": json_report.render,
    "html": page.render,
    "github": github.render,
    "prometheus": prometheus.render,
    "suppressions": suppressions.render,
    "baseline": lambda report: stored.write(baseline.of(report)),
}


def _since(typed: str) -> float:
    """The Unix time that an age such as `1h30m`, or an ISO date and time, stands for."""
    age, now = typed.strip().lower().removesuffix("ago").strip(), time.time()
    if re.fullmatch(r"[\d.]+", age):
        raise CommandError(f"--since={typed} has no unit; write {age}s, {age}m, {age}h or {age}d")
    if (seconds := quantities.parse_seconds(age)) is not None:
        return max(0.0, now - seconds)
    try:
        start = datetime.fromisoformat(age.upper().replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        raise CommandError(
            f"--since={typed} is neither an age nor a time; write one such as 90m, 1h, 2d "
            "or 2026-01-31T08:00"
        ) from None
    if start > now:
        raise CommandError(f"--since={typed} is in the future; a time with no zone is local time")
    return max(0.0, start)


def _allowance(typed: str) -> Fraction:
    match = re.fullmatch(r"\+?(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}) *(%?)", typed.strip(), re.ASCII)
    if not match or not (match[2] or float(match[1]) == 0):
        raise CommandError(f"--max-growth={typed} is not a percentage; write one such as 20%")
    return Fraction(match[1]) / 100


def _old_baseline(path: str, selection: Selection) -> Baseline:
    old = stored.read(path)
    kept = [e for e in old.entries if not selection.excludes(e.finding)]
    if old.entries and not kept:
        raise CommandError(f"--exclude leaves out every line of {path}, so nothing is compared")
    return dataclasses.replace(old, entries=kept)


def _write(parts: Iterable[str], encoding: str) -> None:
    try:
        sys.stdout.buffer.writelines(part.encode(encoding, "backslashreplace") for part in parts)
        sys.stdout.flush()
    except OSError as error:
        # Python would try again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise CommandError(f"cannot write the report: {error.strerror}") from None


def _failures(report: Report) -> Iterator[str]:
    if report.sites:
        yield sentences.headline(report)
    if report.comparison:
        yield from map(sentences.growth, report.comparison.grown)
    if dropped := report.totals["dropped"]:
        yield (
            f"a process ran out of room for sites and dropped {words.counted(dropped, 'call')}, "
            "which may be at new ones; suppress known sites, or audit less in one process"
        )


def _require_a_process(report: Report, consequence: str) -> None:
    if not report.processes:
        when = "" if report.logs.since is None else f" since {words.moment(report.logs.since)}"
        when += f" where {report.where}" if report.where else ""
        causes = sentences.omissions(report)
        raise CommandError(*causes, f"no process was recorded{when}, so {consequence}")


def _check(report: Report, old: Baseline | None) -> int:
    _require_a_process(report, "nothing was checked")
    failures, causes = list(_failures(report)), list(doubts.find(report, old))
    for failure in failures:
        say(f"--check fails: {failure}")
    for cause in causes:
        say(f"--check cannot pass: {cause}")
    return 2 if causes else 1 if failures else 0


def run(options: argparse.Namespace) -> int:
    since = None if options.since is None else _since(options.since)
    most_growth = None if options.max_growth is None else _allowance(options.max_growth)
    if most_growth is not None and options.baseline is None:
        raise CommandError("--max-growth has nothing to compare with; add --baseline=OLD.json")
    selection = Selection(options.by, options.where, options.exclude)
    if selection.by and options.format in ("github", "suppressions", "baseline"):
        raise CommandError(f"--format={options.format} has no sections for --by; use --where")
    old = None if options.baseline is None else _old_baseline(options.baseline, selection)
    gc.disable()  # the table only grows, so the collector would scan it again and again for nothing
    sources = files.find(options.logs)
    with contextlib.closing(Progress(sources)) as progress:
        logs = Logs(sources, since, options.copied, progress.show)
    report = selection.report(logs, "all" if options.all else "usual")
    if old is not None:
        report = comparison.compared(report, old, most_growth)

    if options.format == "baseline":
        _require_a_process(report, "there is nothing to make a baseline of")
        for cause in doubts.find(report):
            say(f"warning: the baseline may be incomplete: {cause}")
    encoding = sys.stdout.encoding if options.format == "text" else "utf-8"
    _write(RENDERERS[options.format](report), encoding)
    for note in sentences.omissions(report) if options.format == "prometheus" else []:
        say(f"warning: {note}")
    return _check(report, old) if options.check else 0


def print_short(log: str) -> None:
    """Ends an audit that was given no log. The program's standard output stays its own."""
    with contextlib.suppress(CommandError, OSError):
        report = Selection().report(Logs(files.find([log])), "short")
        if report.processes and sys.stderr:
            sys.stderr.writelines(["\n", *text.render(report)])
            sys.stderr.flush()
