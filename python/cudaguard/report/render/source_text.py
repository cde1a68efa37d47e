"""Quotes a line of source, if its file is unchanged since the run and is not private."""

import contextlib
import functools
import importlib.util
import os
import stat
from pathlib import Path

from cudaguard.report import words
from cudaguard.report.table.lines import Line

LARGEST_FILE = 4 << 20
LONGEST_TEXT = 160


def _may_be_shown(path: Path, status: os.stat_result) -> bool:
    """Allows only own or world-readable files, as root may pass the report on to other users."""
    is_reachable = all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)
    return status.st_uid == os.geteuid() or bool(status.st_mode & stat.S_IROTH and is_reachable)


@functools.lru_cache(maxsize=64)
def _read(name: str) -> tuple[float, list[str]]:
    """When the file last changed, and its lines. A log can name any file; only code is read."""
    with contextlib.suppress(OSError, ValueError, SyntaxError, LookupError):  # or a bad `coding:`
        status = (path := Path(os.path.realpath(name))).stat()
        if path.is_file() and status.st_size <= LARGEST_FILE and _may_be_shown(path, status):
            with path.open("rb") as file:
                is_same = os.path.samestat(status, os.fstat(file.fileno()))
                content = file.read(status.st_size)
            if is_same and (path.suffix in (".py", ".jl") or content.startswith(b"#!")):
                changed = max(status.st_mtime, status.st_ctime, os.lstat(name).st_ctime)
                return changed, importlib.util.decode_source(content).split("\n")
    return 0.0, []


def source_of(line: Line) -> str:
    frame, function = line.finding.place.line, line.finding.line.function or ""
    text = frame.source or ""
    if frame.cell is None and not frame.is_native and os.path.isabs(frame.path):
        changed, texts = _read(frame.path)
        # Another machine's file of the same name may be older than the run.
        fits = not function.isidentifier() or any(function in t for t in texts[: frame.position])
        is_unchanged = all(changed <= process.first_time for process in line.processes)
        if fits and is_unchanged and 0 < frame.position <= len(texts):
            text = texts[frame.position - 1]
    text = text.strip().replace("\t", " ")[: 100 * LONGEST_TEXT]
    return words.clipped(words.without_long_literals(text), LONGEST_TEXT)
