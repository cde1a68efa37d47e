"""A line on the terminal that says how far the reading has come."""

import sys
from collections.abc import Sequence

from cudaguard.report.sources import Source

# Input is long once either is known to be passed. Pipes and archives do not show their size.
LONG_BYTES = 16 << 20
LONG_LINES = 50_000
ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._all_files = len(sources)
        self._all_bytes = sum(source.size for source in sources)
        self._files = self._bytes = self._lines = 0
        self._shown = False

    def within_file(self, position: int, lines: int) -> None:
        lines += self._lines
        if not self._on_terminal or (self._all_bytes < LONG_BYTES and lines < LONG_LINES):
            return
        text = f"reading log {min(self._files + 1, self._all_files):,} of {self._all_files:,}"
        if self._all_bytes:
            text += f": {min((self._bytes + position) / self._all_bytes, 1):.0%}"
        print(f"{ERASE_LINE}{text}, {lines:,} lines", end="", file=sys.stderr, flush=True)
        self._shown = True

    def after_file(self, size: int, lines: int) -> None:
        self.within_file(size, lines)
        self._files += 1
        self._bytes += size
        self._lines += lines

    def close(self) -> None:
        if self._shown:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
