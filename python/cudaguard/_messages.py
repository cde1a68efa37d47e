"""Errors and warnings for the person who typed a command."""

import contextlib
import os
import sys


def printable(text: str) -> str:
    """Escapes the characters that could control a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(message: str) -> None:
    line = f"cudaguard: {printable(message)}\n"
    with contextlib.suppress(OSError):  # A closed standard error is no reason to change the status.
        os.write(2, line.encode(sys.getfilesystemencoding(), "backslashreplace"))


class CommandError(Exception):
    """Ends the command with a message."""

    def __init__(self, *lines: str, status: int = 2) -> None:
        super().__init__(*lines)
        self.lines = lines
        self.status = status

    def show(self) -> int:
        for line in self.lines:
            say(line)
        return self.status
