"""The plugin's support for JAX and PyTorch, which takes effect only once a test imports them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from types import ModuleType
from typing import NamedTuple

from cudaguard._imports import once_imported
from cudaguard._recording import Sites
from cudaguard.pytest_plugin.frameworks import jax, pytorch

Witness = Callable[[Sites], Sites]
"""Corrects the GPU work that the library has recorded, using what a framework knows about it."""


class Framework(NamedTuple):
    default_device: Callable[[ModuleType, str], AbstractContextManager[None]]
    witness: Callable[[ModuleType], Witness]


FRAMEWORKS = {
    "jax": Framework(jax.default_device, lambda _: jax.without_unnamed_copies),
    "torch": Framework(pytorch.default_device, pytorch.witness),
}


def for_each_framework(scopes: ExitStack, action: Callable[[Framework, ModuleType], None]) -> None:
    """Calls `action` for each one that is imported, now or before `scopes` closes."""
    for name, framework in FRAMEWORKS.items():
        scopes.enter_context(once_imported(name, partial(action, framework)))
