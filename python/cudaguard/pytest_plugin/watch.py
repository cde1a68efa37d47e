"""Checks that a test leaves the GPU alone."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

from cudaguard._library import process
from cudaguard._recording import Sites, Violation, _so_far, listing
from cudaguard.pytest_plugin.frameworks import Framework, Witness, for_each_framework
from cudaguard.pytest_plugin.frameworks.jax import finish_background_work
from cudaguard.pytest_plugin.sites import describe

FIX = "fix: place nothing on a GPU, and use no array that an import or a shared fixture put there"


def _finished_work() -> Sites:
    finish_background_work()
    return _so_far("sites")


class Watch:
    """Records what any thread does on a GPU, and refuses nothing."""

    def __init__(self, subject: str, *, counts_contexts: bool) -> None:
        self._subject = subject
        self._counts_contexts = counts_contexts
        self._scopes = ExitStack()
        self._witnesses: list[Witness] = []
        self._judged = Sites()

    def __enter__(self) -> "Watch":
        self._judged = _finished_work()
        with ExitStack() as scopes:
            process.guard_begin_recording()
            scopes.callback(process.guard_end_recording)
            for_each_framework(scopes, self._call_witness)
            self._scopes = scopes.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._scopes.close()

    def _call_witness(self, framework: Framework, module: ModuleType) -> None:
        self._witnesses.append(framework.witness(module))

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """Leaves the GPU work of this block out of the test's account."""
        before = _so_far("sites")
        yield
        if _so_far("sites") != before:
            self._judged += _finished_work() - before

    def take(self) -> Sites:
        """Returns the GPU work since the previous call."""
        before, self._judged = self._judged, _finished_work()
        work = self._judged - before
        for witness in self._witnesses:
            work = witness(work)
        return Sites(
            {key: n for key, n in work.items() if key[0] != "context" or self._counts_contexts}
        )

    def check(self) -> None:
        """Raises `Violation` if there has been work since the previous check."""
        __tracebackhide__ = True
        work = sorted(self.take().items(), key=lambda entry: entry[0][1].file is None)
        if lines := [f"{count}x {kind} at {describe(site)}" for (kind, site), count in work]:
            raise Violation(listing(f"{self._subject} touched a GPU:", lines) + f"\n  {FIX}")
