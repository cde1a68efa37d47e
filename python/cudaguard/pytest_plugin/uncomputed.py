"""Reports a test as skipped if it read a value that the simulated GPU did not compute.

The assertions of such a test prove nothing, whether they held or not.
"""

from collections.abc import Generator
from typing import Any

import pytest

from cudaguard import Violation, findings
from cudaguard._recording import Sites, _so_far
from cudaguard.pytest_plugin.markers import Markers, turn_into_skip


def _violations() -> int:
    return sum(each.count if each.action == "refused" else each.failures for each in findings())


def _operation_since(before: Sites) -> str | None:
    """Names the skipped operation behind the first uncomputed value read since `before`."""
    return next((operation for operation, _ in _so_far("uncomputed") - before), None)


class Uncomputed:
    def __init__(self, markers: Markers) -> None:
        self._markers = markers
        self._reads = Sites()
        self._violations = 0
        # A fixture of a wider scope is set up once, and then serves many tests.
        self._read_by_fixture: dict[object, str | None] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, Any]:
        self._reads, self._violations = _so_far("uncomputed"), _violations()
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: object) -> Generator[None, Any, Any]:
        before = _so_far("uncomputed")
        try:
            return (yield)
        finally:
            self._read_by_fixture[fixturedef] = _operation_since(before)

    def _operation_of(self, item: pytest.Item) -> str | None:
        # This holds the fixtures that the test asked for as it ran, too.
        used = getattr(getattr(item, "_request", None), "_fixture_defs", {}).values()
        operations = (_operation_since(self._reads), *map(self._read_by_fixture.get, used))
        return next(filter(None, operations), None)

    # The outermost wrapper has the last word, after xfail and unittest have had theirs.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if report.skipped and not hasattr(report, "wasxfail"):
            return report
        if report.passed and (call.when != "call" or any(self._markers.read(item))):
            return report
        operation = self._operation_of(item)
        if operation is None:
            return report
        is_violation = call.excinfo is not None and call.excinfo.errisinstance(Violation)
        if report.failed and (is_violation or _violations() != self._violations):
            return report
        reason = f"it read a value that the simulated GPU did not compute: {operation}"
        turn_into_skip(item, report, reason)
        return report
