"""The steps of the command, and its exit status."""

import argparse
import os
import sys
import time
from collections.abc import Iterable, Iterator

from cudaguard.commands.parsing import CommandError
from cudaguard.report import (
    baseline,
    github,
    growth,
    labels,
    merging,
    page,
    prometheus,
    reading,
    sentences,
    sources,
    stored,
    suppressions,
    text,
    window,
    words,
)

RENDERERS = {
    "text": text.render,
    "json": stored.render,
    "html": page.render,
    "github": github.render,
    "prometheus": prometheus.render,
    "suppressions": suppressions.render,
}


def _write(parts: Iterable[str], encoding: str) -> None:
    try:
        sys.stdout.buffer.writelines(part.encode(encoding, "backslashreplace") for part in parts)
        sys.stdout.flush()
    except OSError as error:
        # Python would try again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise CommandError(f"cannot write the report: {error.strerror}") from None


def _failures(report: merging.Report) -> Iterator[str]:
    if report.sites:
        yield sentences.headline(report)
    if report.comparison:
        yield from map(sentences.growth, report.comparison.grown)
    if dropped := report.totals["dropped"]:
        yield (
            f"a process ran out of room for sites and dropped {words.counted(dropped, 'call')}, "
            "which may be at new ones; suppress known sites, or audit less in one process"
        )


def run(options: argparse.Namespace) -> int:
    since = None if options.since is None else window.start_of(options.since, time.time())
    most_growth = None if options.max_growth is None else growth.allowance(options.max_growth)
    if most_growth is not None and options.baseline is None:
        raise CommandError("--max-growth has nothing to compare with; add --baseline=OLD.json")
    selection = labels.Selection(options.by, options.where)
    if selection.by and options.format in ("github", "suppressions"):
        raise CommandError(f"--format={options.format} has no sections for --by; use --where")
    old = None if options.baseline is None else stored.read_baseline(options.baseline)
    logs = reading.read(sources.find(options.logs), since, selection)
    last_line = max((piece.last_time for piece in logs.pieces), default=None)
    report = merging.merge(logs, last_line if options.copied else None)
    for part in (report, *report.sections):
        part.shows_all = options.all
    if old is not None:
        report = baseline.compare(report, old, most_growth)

    is_text = options.format == "text"
    _write(RENDERERS[options.format](report), sys.stdout.encoding if is_text else "utf-8")
    for note in sentences.omissions(report) if options.format == "prometheus" else []:
        words.say(f"warning: {note}")
    for note in suppressions.cautions(report) if options.format == "suppressions" else []:
        words.say(f"warning: {note}")
    if not options.check:
        return 0
    if not report.processes:
        when = "" if since is None else f" since {words.moment(since)}"
        when += f" where {selection}" if options.where else ""
        raise CommandError(f"no process was recorded{when}, so --check has nothing to check")
    failures = list(_failures(report))
    for failure in failures:
        words.say(f"--check fails: {failure}")
    return 1 if failures else 0
