"""Runs an action on a module when it is imported, which may be in the middle of a test.

commands/import_probe.py loads this file by its path, so it must import nothing of the package.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]


class _Loader:
    def __init__(self, spec: ModuleSpec, finder: "_Finder") -> None:
        self._spec = spec
        self._real: Any = spec.loader
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        if self._finder in sys.meta_path:
            self._finder.action(module)


class _Finder:
    def __init__(self, name: str, action: Action) -> None:
        self._name = name
        self.action = action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (other.find_spec(name, path, target) for other in later)
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec, self)  # type: ignore[assignment]
        return spec


@contextmanager
def once_imported(name: str, action: Action) -> Iterator[None]:
    """Calls `action` with the module: now if it is imported, else if the block imports it."""
    module = sys.modules.get(name)
    if module is not None:
        if getattr(module, "__file__", None):  # else a mere folder or a mock of that name
            action(module)
        yield
        return
    finder = _Finder(name, action)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)
