"""The value of `--since`."""

import re
from datetime import datetime

from cudaguard.commands.parsing import CommandError

UNITS = {
    name: seconds
    for names, seconds in [
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 7 * 86400),
    ]
    for name in names.split()
}
_PART = r"(\d+(?:\.\d+)?) *([a-z]+) *"


def start_of(typed: str, now: float) -> float:
    """The Unix time that an age such as `1h30m`, or an ISO date and time, stands for."""
    text = typed.strip().lower().removesuffix("ago")
    parts = re.findall(_PART, text)
    if re.fullmatch(f"(?:{_PART})+", text) and all(unit in UNITS for _, unit in parts):
        return max(0.0, now - sum(float(number) * UNITS[unit] for number, unit in parts))
    if re.fullmatch(r"[\d.]+", text):
        raise CommandError(
            f"--since={typed} has no unit; write {text}s, {text}m, {text}h or {text}d"
        )
    try:
        start = datetime.fromisoformat(text.upper().replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        raise CommandError(
            f"--since={typed} is neither an age nor a time; write one such as 90m, 1h, 2d "
            "or 2026-01-31T08:00"
        ) from None
    if start > now:
        raise CommandError(f"--since={typed} is in the future; a time with no zone is local time")
    return max(0.0, start)
