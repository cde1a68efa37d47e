"""The transfer scopes. They belong to the thread, and nest."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Literal, get_args

from cudaguard._library import active, process, require
from cudaguard._scope import Scope

# In the order of guard.h's levels, and of its bits for directions.
Level = Literal["allow", "log", "disallow", "log_explicit", "disallow_explicit"]
LEVELS: tuple[Level, ...] = get_args(Level)
DIRECTIONS = ("host_to_device", "device_to_device", "device_to_host")


def _transfer_scope(level: str, *directions: str) -> Scope:
    word = level.strip().lower().replace("-", "_") if isinstance(level, str) else level
    if word not in LEVELS:
        raise ValueError(f"{level!r} is not a transfer level; write one of {', '.join(LEVELS)}")
    if word == "allow" and not active():
        return Scope(nullcontext)
    bits = sum(1 << DIRECTIONS.index(direction) for direction in directions)

    @contextmanager
    def opening() -> Iterator[None]:
        require(f"transfer_guard({word!r})")
        process.guard_push_transfer(bits, LEVELS.index(word))
        try:
            yield
        finally:
            process.guard_pop()

    return Scope(opening)


def transfer_guard(level: Level) -> Scope:
    """Set the level for transfers in all three directions.

    A refused transfer raises the framework's own exception at its line.
    """
    return _transfer_scope(level, *DIRECTIONS)


def transfer_guard_host_to_device(level: Level) -> Scope:
    """Set the level for uploads."""
    return _transfer_scope(level, "host_to_device")


def transfer_guard_device_to_device(level: Level) -> Scope:
    """Set the level for copies between two devices."""
    return _transfer_scope(level, "device_to_device")


def transfer_guard_device_to_host(level: Level) -> Scope:
    """Set the level for downloads."""
    return _transfer_scope(level, "device_to_host")


def explicit() -> Scope:
    """Mark transfers as meant. Without the library this does nothing."""

    @contextmanager
    def opening() -> Iterator[None]:
        process.guard_push_explicit()
        try:
            yield
        finally:
            process.guard_pop()

    return Scope(opening if active() else nullcontext)
