"""The steps of the command, and its exit status."""

import argparse
import os
import sys
import time
from collections.abc import Iterable

from cudaguard.commands.parsing import CommandError
from cudaguard.report import (
    baseline,
    merging,
    page,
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


def run(options: argparse.Namespace) -> int:
    since = None if options.since is None else window.start_of(options.since, time.time())
    old = None if options.baseline is None else stored.read_sites(options.baseline)
    report = merging.merge(reading.read(sources.find(options.logs), since))
    if old is not None:
        report = baseline.compare(report, old)

    is_text = options.format == "text"
    _write(RENDERERS[options.format](report), sys.stdout.encoding if is_text else "utf-8")
    if not options.check:
        return 0
    if not report.processes:
        when = "" if since is None else f" since {words.moment(since)}"
        raise CommandError(f"no process was recorded{when}, so --check has nothing to check")
    if report.sites:
        words.say(f"--check fails: {sentences.headline(report)}")
    return 1 if report.sites else 0
