"""`--by` and `--where`: choosing and grouping processes by their labels."""

import re
from collections.abc import Hashable, Iterable, Sequence

from cudaguard.commands.parsing import CommandError
from cudaguard.report import words
from cudaguard.report.processes import Process

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
MOST_NAMED = 8


def value_of(process: Process, name: str) -> str:
    """Empty if it has no such label. Its host and rank serve as labels too."""
    if name in process.labels:
        return process.labels[name]
    if name == "rank" and process.rank is not None:
        return str(process.rank)
    return process.host if name == "host" else ""


class Selection:
    def __init__(self, by: str | None = None, where: Iterable[str] = ()) -> None:
        self.by = by and by.strip()
        if self.by is not None and not NAME.fullmatch(self.by):
            raise CommandError(f"--by={by} is not a label's name; write one such as user or job")
        self._wanted: dict[str, set[str]] = {}
        for typed in where:
            name, equals, value = (part.strip() for part in typed.partition("="))
            if not (equals and NAME.fullmatch(name)):
                raise CommandError(f"--where={typed} is not LABEL=VALUE; write --where=user=alice")
            self._wanted.setdefault(name, set()).add(value)

    def __str__(self) -> str:
        return " and ".join(
            f"{name}={' or '.join(sorted(values))}" for name, values in self._wanted.items()
        )

    def matches(self, process: Process) -> bool:
        return all(value_of(process, name) in values for name, values in self._wanted.items())

    def section_of(self, process: Process) -> str:
        return value_of(process, self.by) if self.by else ""

    def kin(self, process: Process) -> Hashable:
        """Processes with the same answer always share their rows."""
        return process.user, self.section_of(process), self.matches(process)

    def warn_of_misses(self, processes: Sequence[Process]) -> None:
        for name in dict.fromkeys(filter(None, [self.by, *self._wanted]) if processes else []):
            values = {value_of(process, name) for process in processes}
            if values == {""}:
                names = sorted({"host"}.union(*(process.labels for process in processes)))
                known = words.some(names, MOST_NAMED)
                words.say(f"warning: no process has the label {name}; the logs have {known}")
                continue
            for value in sorted(self._wanted.get(name, set()) - values):
                known = words.some(sorted(values - {""}), MOST_NAMED)
                words.say(f"warning: no process has {name}={value}; the logs have {known}")
