"""Parses sizes and times for flags that are not settings, with the settings' own parsers."""

import os

from cudaguard._library import ask
from cudaguard.commands import installation
from cudaguard.commands.parsing import CommandError


def size(flag: str, typed: str) -> int:
    reading = ask(installation.library(), "guard_read_memory_budget", os.fsencode(typed))
    if reading["error"]:
        raise CommandError(f"{flag}={typed}: {reading['error']}")
    return int(reading["bytes"])


def parse_seconds(typed: str) -> float | None:
    """Returns None if `typed` is not a time. A number with no unit means seconds."""
    milliseconds = ask(installation.library(), "guard_read_time", os.fsencode(typed))
    return None if milliseconds is None else float(milliseconds / 1000)


def seconds(flag: str, typed: str) -> float:
    time = parse_seconds(typed)
    if time is None:
        raise CommandError(f"{flag}={typed}: it is not a time; write one such as 90, 30s or 5m")
    if time == 0:
        raise CommandError(
            f"{flag}={typed}: it is zero; write a longer time, or leave the flag out"
        )
    return time
