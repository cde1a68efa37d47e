"""What the plugin needs of a framework."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import NamedTuple

from cudaguard import Frame

Work = Counter[tuple[str, Frame]]
"""Calls that reached a GPU, by kind and site."""

Witness = Callable[[Work], Work]
"""Improves the driver's account of the work since the last call with what a framework knows."""


class Framework(NamedTuple):
    name: str
    default_device: Callable[[ModuleType, str], AbstractContextManager[None]]
    witness: Callable[[ModuleType], AbstractContextManager[Witness]]
