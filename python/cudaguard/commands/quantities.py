"""Sizes and times in flags that are not settings, spelled as in those that are."""

import os
import re

from cudaguard._library import ask
from cudaguard.commands import installation
from cudaguard.commands.parsing import CommandError

SECONDS_IN = {"ms": 0.001, "": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


def size(flag: str, typed: str) -> int:
    reading = ask(installation.library(), "guard_read_memory_budget", os.fsencode(typed))
    if reading["error"]:
        raise CommandError(f"{flag}={typed}: {reading['error']}")
    return int(reading["bytes"])


def seconds(flag: str, typed: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", typed.strip().lower(), re.ASCII)
    if not match or match[2] not in SECONDS_IN:
        raise CommandError(f"{flag}={typed}: it is not a time; write one such as 90, 30s or 5m")
    if float(match[1]) == 0:
        raise CommandError(f"{flag}={typed}: it is zero; leave the flag out for no limit")
    return float(match[1]) * SECONDS_IN[match[2]]
