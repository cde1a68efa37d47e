"""What the plugin needs of a framework."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import NamedTuple

from cudaguard._recording import Sites

Witness = Callable[[Sites], Sites]
"""Improves the library's account of the work since the last call with what a framework knows."""


class Framework(NamedTuple):
    name: str
    default_device: Callable[[ModuleType, str], AbstractContextManager[None]]
    witness: Callable[[ModuleType], Witness]
