"""The JSON objects in a log, and a count of what else was there."""

import functools
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TextIO, TypeVar

from cudaguard._findings import Frame
from cudaguard.commands.parsing import CommandError
from cudaguard.report import containers, sources
from cudaguard.report.progress import Progress

FORMAT = 1
LONGEST_LINE = 1 << 20
LINES_BETWEEN_PROGRESS = 2048
# Bounds that also keep NaN and infinity out.
MOST_SECONDS = 1e11
MOST_BYTES = 1 << 64

Record = dict[str, Any]
T = TypeVar("T")


def optional(record: Record, name: str, expected: type[T]) -> T | None:
    value = record.get(name)
    return value if type(value) is expected else None


def size_in(record: Record, name: str) -> int | None:
    value = record.get(name)
    return value if type(value) is int and 0 <= value < MOST_BYTES else None


def seconds_in(record: Record, name: str) -> float | None:
    value: Any = record.get(name)
    return value if type(value) in (int, float) and 0 <= value < MOST_SECONDS else None


_shared_frame = functools.lru_cache(maxsize=1 << 16)(Frame)


def frame_of(record: Record) -> Frame:
    function = optional(record, "function", str)
    if "file" in record:
        return _shared_frame(function, optional(record, "file", str), optional(record, "line", int))
    offset = optional(record, "offset", int) or 0
    return _shared_frame(function, None, None, optional(record, "module", str), offset)


def frame_in(record: Record, name: str) -> Frame | None:
    frame = optional(record, name, dict)
    return frame_of(frame) if frame else None


def _number(text: str) -> float:
    """A log that has been through a data frame has `5.0` for 5."""
    return int(text[:-2]) if text[-2:] == ".0" else float(text)


_decode = json.JSONDecoder(parse_float=_number).raw_decode
# A string in a record cannot hold this, because its quotes would be escaped.
_RECORD_START = re.compile(r'(?=\{ ?"v": ?\d)')


@dataclass
class Damage:
    """What was skipped."""

    lines: Counter[str] = field(default_factory=Counter)
    """How many in each file."""
    too_long: int = 0
    """How many of those were over the limit."""
    broken_archives: list[str] = field(default_factory=list)
    not_logs: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Dangling links, and files that were removed before they could be read."""


def _is_record(value: Any, path: str) -> bool:
    if type(value) is not dict or type(value.get("event")) is not str:
        return False
    version = value.get("v")
    if type(version) is int and version > FORMAT:
        raise CommandError(
            f"{path} is in log format {version}, which is newer than this cudaguard reads "
            f"(format {FORMAT}); upgrade cudaguard"
        )
    return bool(version == FORMAT)


def _salvage(line: str, path: str, damage: Damage) -> list[Record]:
    """The whole records in a line that is not simply one, as after a write that was cut short."""
    line = line.strip().lstrip("\ufeff")
    found, used = [], 0
    for piece in _RECORD_START.split(line):
        try:
            value, end = _decode(piece)
        except (ValueError, RecursionError):
            continue
        if _is_record(value, path):
            found.append(value)
            used += end
    if used < len(line):
        damage.lines[path] += 1
    return found


def _skip_rest_of_line(text: TextIO) -> None:
    while (part := text.readline(LONGEST_LINE)) and not part.endswith("\n"):
        pass


def read(source: sources.Source, damage: Damage, progress: Progress) -> Iterator[Record]:
    """Each object of format 1 that names an event. Its other fields are not checked yet."""
    path, number = source.path, 0
    unwrapper = containers.Unwrapper(LONGEST_LINE)
    try:
        with sources.opened(source) as (text, file):
            lines = iter(functools.partial(text.readline, LONGEST_LINE + 1), "")
            for number, line in enumerate(lines, 1):
                if not number % LINES_BETWEEN_PROGRESS:
                    progress.within_file(file.tell() if source.size else 0, number)
                if len(line) > LONGEST_LINE and not line.endswith("\n"):
                    damage.lines[path] += 1
                    damage.too_long += 1
                    _skip_rest_of_line(text)
                    continue
                try:
                    value, end = _decode(line)
                    usual = line[end:] == "\n" and value["v"] == FORMAT and value["event"]
                except (ValueError, RecursionError, LookupError, TypeError):
                    usual = False
                if usual:
                    yield value
                elif (written := unwrapper.unwrap(line)) is None:
                    yield from _salvage(line, path, damage)
                elif _RECORD_START.search(written):  # the rest is the program's own output
                    yield from _salvage(written, path, damage)
            for written in filter(_RECORD_START.search, unwrapper.unfinished()):
                yield from _salvage(written, path, damage)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        damage.lines[path] += 1
        damage.broken_archives.append(path)
    except OSError as error:
        if error.errno not in sources.MISSING:
            raise sources.unreadable(path, error) from None
        damage.missing.append(path)
    progress.after_file(source.size, number)
