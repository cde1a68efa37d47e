"""Watching a test that must leave the GPU alone."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType

from cudaguard import Frame, Violation
from cudaguard._library import ask, process
from cudaguard.pytest_plugin.frameworks import (
    FRAMEWORKS,
    Framework,
    Witness,
    Work,
    finish_background_work,
    once_imported,
)
from cudaguard.pytest_plugin.sites import describe

MOST_SITES_SHOWN = 10
FIX = "fix: place nothing on a GPU, and use no array that an import or a shared fixture put there"


def _recorded_work() -> Work:
    recorded = ask(process, "guard_recorded_work")
    work = Counter({("call", Frame()): recorded["unplaced"]})
    for record in sorted(recorded["sites"], key=lambda record: record["order"]):
        work[record["first"]["kind"], Frame(**record["first"]["site"])] += record["count"]
    return work


class Watch:
    """Records what any thread does on a GPU, and refuses nothing."""

    def __init__(self, subject: str, *, counts_contexts: bool) -> None:
        self._subject = subject
        self._counts_contexts = counts_contexts
        self._scopes = ExitStack()
        self._witnesses: list[Witness] = []
        self._judged: Work = Counter()

    def __enter__(self) -> "Watch":
        with ExitStack() as self._scopes:
            finish_background_work()
            self._judged = _recorded_work()
            process.guard_begin_recording()
            self._scopes.callback(process.guard_end_recording)
            for framework in FRAMEWORKS:
                call = partial(self._call_witness, framework)
                self._scopes.enter_context(once_imported(framework.name, call))
            self._scopes = self._scopes.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._scopes.close()

    def _call_witness(self, framework: Framework, module: ModuleType) -> None:
        self._witnesses.append(self._scopes.enter_context(framework.witness(module)))

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """The work in this block is not the test's."""
        before = _recorded_work()
        yield
        if _recorded_work() != before:
            finish_background_work()
            self._judged += _recorded_work() - before

    def take(self) -> Work:
        """The work since the last time."""
        finish_background_work()
        recorded = _recorded_work()
        work, self._judged = recorded - self._judged, recorded
        for witness in self._witnesses:
            work = witness(work)
        return Counter(
            {key: n for key, n in work.items() if key[0] != "context" or self._counts_contexts}
        )

    def check(self) -> None:
        """Raises `Violation` if there has been work since the last time."""
        __tracebackhide__ = True
        work = sorted(self.take().items(), key=lambda entry: entry[0][1].file is None)
        lines = [f"{count}x {kind} at {describe(site)}" for (kind, site), count in work]
        if len(lines) > MOST_SITES_SHOWN:
            lines[MOST_SITES_SHOWN:] = [f"and {len(lines) - MOST_SITES_SHOWN} more"]
        if lines:
            raise Violation("\n  ".join([f"{self._subject} touched a GPU:", *lines, FIX]))
