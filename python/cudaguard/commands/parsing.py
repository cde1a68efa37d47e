"""An argument parser whose errors suggest the flag or command that was probably meant."""

import argparse
from collections.abc import Iterable
from typing import Any, TypeAlias

from cudaguard._messages import CommandError as CommandError
from cudaguard._messages import printable as printable

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"


def likely_fix(typed: str, known: Iterable[str]) -> str:
    import difflib

    word, known = typed.lower().replace("_", "-"), list(known)
    close = [name for name in known if name.startswith(word + "-")]
    close = close or difflib.get_close_matches(word, known, n=1)
    return f"; did you mean {close[0]}?" if close else ""


class Parser(argparse.ArgumentParser):
    """Rejects abbreviated flags, because a flag that is added later could change their meaning."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, unknown = super().parse_known_args(args, namespace)
        if unknown:
            flag = unknown[0].partition("=")[0]
            fix = likely_fix(flag, self._option_string_actions) or f"; see {self.prog} --help"
            raise CommandError(f"{flag} is not known{fix}")
        return options, unknown

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            fix = likely_fix(value, action.choices) or f"; see {self.prog} --help"
            raise CommandError(f"{value} is not known{fix}")
