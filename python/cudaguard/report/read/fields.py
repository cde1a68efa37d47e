"""Reads a log record's fields. A value of the wrong type, or out of range, counts as absent."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import cudaguard

# These bounds also keep NaN and infinity out.
MOST_SECONDS = 1e11
MOST_COUNT = 1 << 64

Record = dict[str, Any]
T = TypeVar("T")


def optional(record: Record, name: str, expected: type[T]) -> T | None:
    value = record.get(name)
    return value if type(value) is expected else None


def list_in(record: Record, name: str, expected: type[T]) -> list[T]:
    return [item for item in optional(record, name, list) or [] if type(item) is expected]


def count_in(record: Record, name: str) -> int | None:
    value = record.get(name)
    return value if type(value) is int and 0 <= value < MOST_COUNT else None


def seconds_in(record: Record, name: str) -> float | None:
    value: Any = record.get(name)
    return value if type(value) in (int, float) and 0 <= value < MOST_SECONDS else None


class Frame(NamedTuple):
    """A line of a Python file, or an offset in a native module."""

    path: str = ""
    position: int = 0
    function: str | None = None
    is_native: bool = False
    qualname: str | None = None
    """None on Python 3.10, which does not keep it."""
    cell: int | None = None
    source: str | None = None
    """The text of a line in a notebook's cell, which has no file to read it from."""

    def as_logged(self) -> Record:
        if self.is_native:
            return {"module": self.path or None, "offset": self.position, "function": self.function}
        cell = {} if self.cell is None else {"cell": self.cell}
        return {"file": self.path, "line": self.position, "function": self.function} | cell

    def __str__(self) -> str:
        return str(cudaguard.Frame(**self.as_logged()))

    @property
    def written_position(self) -> int | str:
        return hex(self.position) if self.is_native else self.position

    @property
    def installed_path(self) -> str:
        """The path within a folder of installed packages, or else nothing."""
        return self.path.rpartition("-packages/")[2] if "-packages/" in self.path else ""

    @property
    def short_path(self) -> str:
        return self.installed_path or self.path.rpartition("/")[2]


class Place(NamedTuple):
    """Where something happened: a site, and the user's line that reached it."""

    site: Frame = Frame()
    user_site: Frame | None = None

    @property
    def line(self) -> Frame:
        return self.user_site or self.site


_shared_frame = functools.lru_cache(maxsize=1 << 16)(Frame)


def _frame(record: Record) -> Frame:
    is_native = "file" not in record
    path = optional(record, "module" if is_native else "file", str) or ""
    position = count_in(record, "offset" if is_native else "line") or 0
    function, cell = optional(record, "function", str), count_in(record, "cell")
    qualname = optional(record, "qualname", str) if "qualname" in record else function
    source = optional(record, "source", str)
    return _shared_frame(path, position, function, is_native, qualname, cell, source)


def place_in(record: Record, _name: str = "") -> Place:
    site, user_site = (optional(record, name, dict) for name in Place._fields)
    return Place(_frame(site or {}), _frame(user_site) if user_site else None)


_READERS: dict[Any, Callable[[Record, str], Any]] = {
    **dict.fromkeys([int, int | None], count_in),
    **dict.fromkeys([float, float | None], seconds_in),
    **dict.fromkeys([str, str | None], lambda record, name: optional(record, name, str)),
    **dict.fromkeys([bool, bool | None], lambda record, name: optional(record, name, bool)),
    tuple[int, ...]: lambda record, name: tuple(list_in(record, name, int)),
    tuple[Frame, ...]: lambda record, name: tuple(map(_frame, list_in(record, name, dict))),
    Place: place_in,
}


def parse(form: type[T], record: Record, **given: Any) -> T:
    """Fills each field of `form` from the record's field of that name, as its annotation says."""
    fields = ((name, _READERS.get(kind)) for name, kind in form.__annotations__.items())
    values = {name: read(record, name) for name, read in fields if read and name not in given}
    return form(**{name: value for name, value in values.items() if value is not None}, **given)
