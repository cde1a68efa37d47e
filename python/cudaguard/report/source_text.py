"""The text of a line, where its file is still the one that ran."""

import functools
import importlib.util
import os
import stat

from cudaguard.report import words
from cudaguard.report.lines import Line

LARGEST_FILE = 4 << 20
LONGEST_TEXT = 160


@functools.lru_cache(maxsize=64)
def _read(path: str) -> tuple[float, list[str]]:
    """When the file last changed, and its lines. A log can name any file; only code is read."""
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
            with open(path, "rb") as file:
                content = file.read(status.st_size)
            if os.path.realpath(path).endswith((".py", ".jl")) or content.startswith(b"#!"):
                changed = max(status.st_mtime, status.st_ctime, os.lstat(path).st_ctime)
                return changed, importlib.util.decode_source(content).split("\n")
    except (OSError, ValueError, SyntaxError, LookupError):  # the last two are a bad `coding:`
        pass
    return 0.0, []


def source_of(line: Line) -> str | None:
    frame = line.frame
    if not (frame.file and frame.line and os.path.isabs(frame.file)):
        return None
    changed, texts = _read(frame.file)
    if changed > line.first_start or not 0 < frame.line <= len(texts):
        return None
    # Another machine's file of the same name may be older than the run.
    function = frame.function or ""
    if function.isidentifier() and not any(function in text for text in texts[: frame.line]):
        return None
    return words.clipped(texts[frame.line - 1].strip().replace("\t", " "), LONGEST_TEXT)
