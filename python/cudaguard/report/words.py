"""Numbers, lists and quoted text as people read them."""

import itertools
import re
import sys
import time
from collections.abc import Iterable, Sequence

LONGEST_LITERAL = 16
_LITERAL = re.compile(r"""(["'])((?:\\.|(?!\1).)*)(\1|$)""")


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _scaled(value: float, units: Sequence[tuple[str, float]]) -> str:
    """About three digits, in the largest unit that leaves at least 1."""
    name, unit = next((pair for pair in units if value >= pair[1] * 0.9995), units[-1])
    value /= unit
    return f"{value:,.0f} {name}" if value >= 99.95 else f"{round(value, 3):.3g} {name}"


def duration(seconds: float) -> str:
    return _scaled(seconds, [("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3), ("us", 1e-6)])


def number(value: float) -> str:
    return _scaled(value, [("", 1)]).strip() if value >= 0.01 else "<0.01"


def average(value: float, one: str, many: str = "") -> str:
    is_whole = value >= 10 or round(value, 2) == round(value)
    return counted(round(value), one, many) if is_whole else f"{value:.2g} {many or one + 's'}"


def percentage(fraction: float) -> str:
    if fraction < 0.001:
        return "<0.1%"
    return f"{fraction:.1%}" if fraction < 0.0995 else f"{fraction:,.0%}"


def size(number: float) -> str:
    names = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
    units = [(name, 1 << 10 * power) for power, name in enumerate(names)]
    return _scaled(round(number), units[::-1])


def roughly(number: int) -> str:
    units = [("trillion", 1e12), ("billion", 1e9), ("million", 1e6)]
    return _scaled(number, units) if number >= 1e6 else f"{number:,}"


def moment(unix_time: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(unix_time))


def clipped(text: str, longest: int = 80) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."


def without_long_literals(code: str) -> str:
    """Hides each long string literal in a line of source, as it may be a token or a password."""
    return _LITERAL.sub(
        lambda text: f"{text[1]}...{text[3]}" if len(text[2]) > LONGEST_LITERAL else text[0], code
    )


def some(items: Sequence[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def numbered(noun: str, rising: Iterable[int], most_runs: int = sys.maxsize) -> str:
    """Such as `ranks 0-3, 7`."""
    groups = itertools.groupby(enumerate(rising), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:most_runs]]
    left_out = sum(map(len, runs[most_runs:]))
    more = f" and {left_out:,} more" if left_out else ""
    return f"{noun}{'' if sum(map(len, runs)) == 1 else 's'} {', '.join(shown)}{more}"
