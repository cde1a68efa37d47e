"""The `guard_device` fixture. A leg is one run of a test on one device."""

from collections.abc import Generator
from contextlib import ExitStack
from types import ModuleType
from typing import NamedTuple

import pytest

from cudaguard import active
from cudaguard.pytest_plugin import gpus
from cudaguard.pytest_plugin.frameworks import Framework, for_each_framework
from cudaguard.pytest_plugin.markers import stop_collection
from cudaguard.pytest_plugin.options import DEVICES, FIXTURE
from cudaguard.pytest_plugin.watch import Watch


class Leg(NamedTuple):
    device: str
    watch: Watch | None


LEG = pytest.StashKey[Leg]()


def _bad_device(device: object) -> str:
    return f'{FIXTURE} is {device!r}, which is not a device; write "cpu" or "gpu"'


def _open(device: str, scopes: ExitStack) -> Leg:
    watch = None
    if device == "cpu" and active():
        watch = scopes.enter_context(Watch("the CPU leg", counts_contexts=False))

    def place(framework: Framework, module: ModuleType) -> None:
        with watch.excusing() if watch else ExitStack():
            scopes.enter_context(framework.default_device(module, device))

    for_each_framework(scopes, place)
    return Leg(device, watch)


class Legs:
    def __init__(self, choice: str | None) -> None:
        self._choice = choice

    def begin(self, request: pytest.FixtureRequest, device: object) -> str:
        """Puts the test on `device` until its teardown. None means the GPU if there is one."""
        if device is None:
            device = "cpu" if self._why_no_gpu() else "gpu"
        if not isinstance(device, str) or device not in DEVICES:
            pytest.fail(_bad_device(device), pytrace=False)
        if device == "gpu" and (reason := self._why_no_gpu()):
            pytest.skip(f"no GPU: {reason}")

        stash = request.node.stash
        if LEG in stash and stash[LEG].device == device:
            return device
        scopes = ExitStack()
        request.addfinalizer(scopes.close)
        stash[LEG] = leg = _open(device, scopes)
        scopes.callback(self._end, stash, leg)
        return device

    @staticmethod
    def _end(stash: pytest.Stash, leg: Leg) -> None:
        __tracebackhide__ = True
        # A fixture that overrides ours with another device has replaced this leg.
        if stash.get(LEG, None) is leg:
            del stash[LEG]
            if leg.watch:
                leg.watch.check()

    def _why_no_gpu(self) -> str | None:
        return "--guard-device=cpu hides it" if self._choice == "cpu" else gpus.why_there_is_none()

    @pytest.fixture(autouse=True)
    def _guard_device_first(self, request: pytest.FixtureRequest) -> None:
        """Begins the leg before the test's other fixtures make their arrays.

        It also serves a plain parameter or an overriding fixture, which bypass our own.
        """
        if FIXTURE in request.fixturenames:
            self.begin(request, request.getfixturevalue(FIXTURE))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._choice == "gpu" and (reason := self._why_no_gpu()):
            raise pytest.UsageError(
                f"--guard-device=gpu needs a GPU, but {reason}; "
                "use --guard-device=both, which skips the GPU legs, or cpu"
            )

    @pytest.hookimpl(trylast=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if self._choice != "both" or FIXTURE not in metafunc.fixturenames:
            return
        # No public attribute shows what markers, fixtures and other hooks have parametrised.
        if not any(FIXTURE in call.params for call in metafunc._calls):
            metafunc.parametrize(FIXTURE, DEVICES, indirect=True)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            if FIXTURE in parameters and parameters[FIXTURE] not in DEVICES:
                stop_collection(item, _bad_device(parameters[FIXTURE]))
            if parameters.get(FIXTURE) == "gpu":
                self._why_no_gpu()  # now, before some test's fixture hides the GPU for a while

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Checks a CPU leg after its body, so that the test fails rather than its teardown."""
        __tracebackhide__ = True
        try:
            yield
        except BaseException:
            if LEG in item.stash and (watch := item.stash[LEG].watch):
                watch.take()
            raise
        if LEG in item.stash and (watch := item.stash[LEG].watch):
            watch.check()
