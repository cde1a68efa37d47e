"""Reports the checks that a run asked for but that observed nothing, as when there is no GPU.

A test whose marker saw nothing is skipped, and a strict run fails.
"""

import os
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from cudaguard._library import process
from cudaguard.commands import demands, marks
from cudaguard.commands.parsing import CommandError
from cudaguard.pytest_plugin import gpus
from cudaguard.pytest_plugin.legs import LEG
from cudaguard.pytest_plugin.markers import Markers, turn_into_skip
from cudaguard.pytest_plugin.options import FIXTURE, Choices, is_true

CARRIER = "cudaguard_checks"  # the attribute of a report, which xdist sends with it


def _no_gpu(check: str, reason: str) -> str:
    return f"{check} checked nothing, as there is no GPU: {reason}"


class Unchecked:
    def __init__(self, config: pytest.Config, choices: Choices, markers: Markers) -> None:
        self._choices = choices
        self._markers = markers
        self._settings = demands.of(dict(os.environ))
        self._is_worker = hasattr(config, "workerinput")
        self._tests = 0
        self._asked: Counter[str] = Counter()
        self._lines: list[str] = []
        self._marks: marks.Marks | None = None
        self._run_id = ""
        has_work = self._settings.can_fail or self._settings.log
        if has_work and not self._is_worker:
            self._supervise(config)

    def _sets_transfers(self) -> bool:
        return self._choices.transfer not in (None, "allow")

    def _expects_gpu_strictly(self) -> bool:
        return self._settings.is_strict and not self._settings.forbids_gpu

    def _supervise(self, config: pytest.Config) -> None:
        """Collects failures from this session's processes, as `cudaguard run` does for a job."""
        try:
            self._marks = marks.begin(self._settings.can_fail)
        except CommandError as error:
            raise pytest.UsageError(*error.lines) from None
        if not self._marks:
            return
        self._marks.keep_outer_logs()
        process.guard_add_supervisor(bytes(self._marks.folder))
        variables = pytest.MonkeyPatch()
        variables.setenv(marks.FOLDER, str(self._marks.folder))
        if demands.RUN_ID not in os.environ:
            self._run_id = demands.new_run_id()
            variables.setenv(demands.RUN_ID, self._run_id)
        config.add_cleanup(variables.undo)
        config.add_cleanup(self._marks.collect)  # type: ignore[arg-type]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        asked = [FIXTURE] if FIXTURE in getattr(item, "fixturenames", ()) else []
        needing = self._markers.needing_a_gpu(item) if report.when == "call" else []
        asked += [] if report.skipped else needing
        if asked:
            setattr(report, CARRIER, asked)
        is_plain_pass = report.passed and not hasattr(report, "wasxfail")
        could_check = needing and is_plain_pass and self._wants_a_gpu(item)
        if could_check and (reason := gpus.why_there_is_none()):
            turn_into_skip(item, report, _no_gpu(f"its {' and '.join(needing)} marker", reason))
        return report

    def _wants_a_gpu(self, item: pytest.Item) -> bool:
        is_cpu_leg = LEG in item.stash and item.stash[LEG].device == "cpu"
        is_cpu_only = is_true(os.environ.get("GUARD_CPU_ONLY", ""))
        return not (is_cpu_leg or is_cpu_only or self._markers.read(item).no_gpu)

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
        return [_no_gpu(check, reason) for check in checks if reason]

    @pytest.hookimpl(trylast=True)  # after xdist has ended its workers
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker or not self._tests:
            return
        self._lines = self._without_a_gpu()
        if self._choices.device == "both" and not self._asked[FIXTURE]:
            self._lines.append(
                f"--guard-device=both ran no test twice, as none takes the {FIXTURE} fixture"
            )
        told = (self._marks.read() if self._marks else None) or set()
        checks_work = self._settings.checks_work or self._sets_transfers()
        cause = marks.why_nothing_was_checked(told)
        if cause and checks_work and self._expects_gpu_strictly():
            self._lines.append(cause)
        failure = self._settings.exit_code or pytest.ExitCode.TESTS_FAILED
        if self._lines and self._expects_gpu_strictly():
            self._lines.append(marks.STRICT)
            session.exitstatus = session.exitstatus or failure
        if not session.exitstatus and (cause := self._settings.failure_in(told)):
            self._lines.append(cause)
            session.exitstatus = failure
        if self._run_id and self._settings.log:
            log, failed = self._settings.log_pattern, "log_failed" in told
            demands.log_run_end(log, self._run_id, int(session.exitstatus), log_failed=failed)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._lines:
            terminalreporter.line(f"cudaguard: {line}", yellow=True)


class Declined:
    """A run with --no-guard and without the library."""

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        text = "not guarded, because of --no-guard: no marker or leg was checked"
        terminalreporter.line(f"cudaguard: {text}", yellow=True)
