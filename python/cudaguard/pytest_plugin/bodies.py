"""The scopes around a test's body, from its markers and from --guard-transfer."""

from collections.abc import Generator
from contextlib import ExitStack

import pytest

from cudaguard import Level, Violation, transfer_guard
from cudaguard.pytest_plugin.frameworks.jax import finish_background_work
from cudaguard.pytest_plugin.markers import Markers
from cudaguard.pytest_plugin.waits import failing_on_waits
from cudaguard.pytest_plugin.watch import Watch


class Bodies:
    def __init__(self, markers: Markers, transfer: Level | None) -> None:
        self._markers = markers
        self._transfer = transfer_guard(transfer) if transfer else None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        marked = self._markers.read(item)
        body_passed = False
        try:
            with ExitStack() as scopes:
                if marked.budget:
                    finish_background_work()
                    scopes.enter_context(marked.budget)
                    scopes.callback(finish_background_work)
                watch = None
                if marked.no_gpu:
                    watch = scopes.enter_context(Watch("a no_gpu test", counts_contexts=True))
                if transfer := marked.transfer or self._transfer:
                    scopes.enter_context(transfer)
                if marked.sync:
                    scopes.enter_context(failing_on_waits())
                    scopes.enter_context(marked.sync)
                yield
                body_passed = True
                if watch:
                    watch.check()
        except Violation as violation:
            if not body_passed:
                raise
            # The message names the sites; the frames of the scopes' exits would only bury it.
            raise violation.with_traceback(None) from None
