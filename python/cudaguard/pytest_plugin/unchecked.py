"""Checks that a run asked for and that could see nothing. Under GUARD_STRICT they fail it."""

import contextlib
import os
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from cudaguard._library import process
from cudaguard.commands import marks, policies, settings
from cudaguard.commands.parsing import CommandError
from cudaguard.pytest_plugin import gpus
from cudaguard.pytest_plugin.markers import Markers
from cudaguard.pytest_plugin.options import FIXTURE, Choices

CARRIER = "cudaguard_checks"  # the attribute of a report, which xdist sends with it


class Unchecked:
    def __init__(self, config: pytest.Config, choices: Choices, markers: Markers) -> None:
        self._choices = choices
        self._markers = markers
        self._values = settings.read(dict(os.environ))["values"]
        self._is_worker = hasattr(config, "workerinput")
        self._tests = 0
        self._asked: Counter[str] = Counter()
        self._lines: list[str] = []
        self._marks: marks.Marks | None = None
        has_policy = policies.has_policy(self._values) or self._sets_transfers()
        if has_policy and self._expects_cuda_strictly() and not self._is_worker:
            self._watch_for_cuda_calls(config)

    def _sets_transfers(self) -> bool:
        return self._choices.transfer not in (None, "allow")

    def _expects_cuda_strictly(self) -> bool:
        return policies.is_strict(self._values) and not policies.is_cpu_only(self._values)

    def _watch_for_cuda_calls(self, config: pytest.Config) -> None:
        try:
            self._marks = marks.Marks()
        except CommandError as error:
            raise pytest.UsageError(*error.lines) from None
        process.guard_add_supervisor(bytes(self._marks.folder))
        variables = pytest.MonkeyPatch()
        variables.setenv(marks.FOLDER, str(self._marks.folder))
        cleanup = contextlib.ExitStack()
        cleanup.callback(variables.undo)
        cleanup.callback(self._marks.collect)
        config.add_cleanup(cleanup.close)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        asked = [FIXTURE] if FIXTURE in getattr(item, "fixturenames", ()) else []
        if report.when == "call" and not report.skipped:
            asked += self._markers.needing_a_gpu(item)
        if asked:
            setattr(report, CARRIER, asked)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._tests += report.when == "setup"
        self._asked.update(getattr(report, CARRIER, []))

    def _without_a_gpu(self) -> list[str]:
        checks = [
            f"the {name} marker of {count} test{'s' if count > 1 else ''}"
            for name, count in self._asked.items()
            if name != FIXTURE
        ]
        checks += [f"--guard-transfer={self._choices.transfer}"] if self._sets_transfers() else []
        reason = gpus.why_there_is_none() if checks else None
        return [
            f"{check} checked nothing, as there is no GPU: {reason}" for check in checks if reason
        ]

    @pytest.hookimpl(trylast=True)  # after xdist has ended its workers
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker or not self._tests:
            return
        self._lines = self._without_a_gpu()
        if self._choices.device == "both" and not self._asked[FIXTURE]:
            self._lines.append(
                f"--guard-device=both ran no test twice, as none takes the {FIXTURE} fixture"
            )
        if self._marks and "cuda_call" not in (self._marks.collect() or ()):
            self._lines.append(marks.NO_CUDA_CALL)
        if self._lines and self._expects_cuda_strictly():
            self._lines.append("failed because of GUARD_STRICT")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._lines:
            terminalreporter.line(f"cudaguard: {line}", yellow=True)


class Declined:
    """A run with --no-guard and without the library."""

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        text = "not guarded, because of --no-guard: no marker or leg was checked"
        terminalreporter.line(f"cudaguard: {text}", yellow=True)
