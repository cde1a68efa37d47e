"""Reads and validates the markers. In an unguarded run, it makes a marked test fail."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, NoReturn

import pytest

import cudaguard
from cudaguard.pytest_plugin.options import FIXTURE, Choices, word

DESCRIPTIONS = {
    "no_gpu": "no_gpu: fail if the test launches, allocates, copies or makes a context on a GPU",
    "transfer_guard": "transfer_guard(level): set the level for the test's transfers",
    "sync_guard": "sync_guard(level): set the level for the test's waits for the GPU",
    "gpu_budget": "gpu_budget(launches=, allocations=, syncs=, transfers=, memory=): "
    "fail if the test uses more",
}
EXAMPLES = {
    "no_gpu": "@pytest.mark.no_gpu",
    "transfer_guard": '@pytest.mark.transfer_guard("disallow")',
    "sync_guard": '@pytest.mark.sync_guard("disallow")',
    "gpu_budget": '@pytest.mark.gpu_budget(launches=100, memory="1GiB")',
}
WORKERS_ERROR = "cudaguard_usage_error"


class Marked(NamedTuple):
    """What a test's closest marker of each name asks for."""

    no_gpu: bool
    transfer: AbstractContextManager[object] | None
    sync: AbstractContextManager[object] | None
    budget: AbstractContextManager[object] | None


def _scope(mark: pytest.Mark) -> AbstractContextManager[object]:
    function = getattr(cudaguard, mark.name.removeprefix("gpu_"))
    keywords = dict(mark.kwargs)
    if mark.name == "gpu_budget":
        if all(limit is None for limit in keywords.values()):
            raise ValueError("it names no limit")
        if isinstance(keywords.get("memory"), str) and not cudaguard.active():
            keywords["memory"] = 0  # reading a size would load the library into an unguarded run
    scope: AbstractContextManager[object] = function(*mark.args, **keywords)
    return scope


def _only_allows(mark: pytest.Mark) -> bool:
    values = [*mark.args, *mark.kwargs.values()]
    has_level = mark.name in ("transfer_guard", "sync_guard")
    return has_level and [word(str(value)) for value in values] == ["allow"]


def _parametrizes_device(mark: pytest.Mark) -> bool:
    names = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
    return FIXTURE in (names.replace(",", " ").split() if isinstance(names, str) else names)


def fail_unguarded(what: str) -> NoReturn:
    cause, fix = "libguard.so is not preloaded", "run"
    if word(os.environ.get("GUARD_MODE", "")) == "off":
        cause, fix = "GUARD_MODE is off", "unset it and run"
    pytest.fail(
        f"{what} would guard nothing, because {cause}; "
        f"{fix} pytest with --guard, or set `guard = true` in its configuration",
        pytrace=False,
    )


def turn_into_skip(item: pytest.Item, report: Any, reason: str) -> None:
    path, line, _ = item.reportinfo()
    report.outcome, report.longrepr = "skipped", (str(path), (line or 0) + 1, f"Skipped: {reason}")
    vars(report).pop("wasxfail", None)


def stop_collection(item: pytest.Item, problem: str) -> NoReturn:
    message = f"{item.nodeid}: {problem}"
    # An older xdist drops a worker's usage error, and then crashes over the tests left unrun.
    if hasattr(item.config, "workeroutput"):
        item.config.workeroutput[WORKERS_ERROR] = message
        item.session.items.clear()
    raise pytest.UsageError(message) from None


class Markers:
    def __init__(self, config: pytest.Config, choices: Choices) -> None:
        self._is_declined = choices.is_declined
        lines = [line for line in config.getini("markers") if "cudaguard" not in line]
        projects_own = {line.split(":")[0].split("(")[0].strip() for line in lines}
        # Installing the package must not take a name from a project that already uses it.
        self._names = [name for name in DESCRIPTIONS if choices.is_on or name not in projects_own]
        for name in self._names:
            config.addinivalue_line("markers", f"{DESCRIPTIONS[name]} (cudaguard)")

    def _marks(self, item: pytest.Item) -> list[pytest.Mark]:
        return [mark for mark in item.iter_markers() if mark.name in self._names]

    def needing_a_gpu(self, item: pytest.Item) -> list[str]:
        """The names of the test's markers that can fail only on a GPU."""
        closest = {mark.name: mark for mark in reversed(self._marks(item))}
        return [
            name for name, mark in closest.items() if name != "no_gpu" and not _only_allows(mark)
        ]

    def read(self, item: pytest.Item) -> Marked:
        closest = {mark.name: mark for mark in reversed(self._marks(item))}
        scopes = {name: _scope(mark) for name, mark in closest.items()}
        transfer, sync, budget = map(scopes.get, ("transfer_guard", "sync_guard", "gpu_budget"))
        return Marked("no_gpu" in scopes, transfer, sync, budget)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            for mark in self._marks(item):
                try:
                    _scope(mark)
                except (TypeError, ValueError) as error:
                    example = f"for example, {EXAMPLES[mark.name]}"
                    stop_collection(item, f"bad {mark.name} marker: {error} ({example})")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if message := getattr(node, "workeroutput", {}).get(WORKERS_ERROR):
            raise pytest.UsageError(message)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if cudaguard.active() or self._is_declined:
            return
        for mark in self._marks(item):
            if not _only_allows(mark):
                fail_unguarded(f"the {mark.name} marker")
        # A plain parameter replaces the fixture, which then has no chance to object.
        if any(map(_parametrizes_device, item.iter_markers("parametrize"))):
            fail_unguarded(f"the {FIXTURE} fixture")
