"""The scopes that set a level for transfers or waits. They belong to a thread or a task."""

import functools
from contextlib import AbstractContextManager
from typing import Literal, get_args

from cudaguard._library import active, ask, process, require
from cudaguard._scope import Scope, no_scope
from cudaguard._tasks import pushed

# The order must match guard_level in guard.h.
Level = Literal["allow", "log", "disallow", "log_explicit", "disallow_explicit"]
LEVELS: tuple[Level, ...] = get_args(Level)
SyncLevel = Literal["allow", "log", "fail", "disallow"]
SYNC_LEVELS = {"allow": 0, "log": 1, "fail": 5, "disallow": 2}  # as in guard.h


@functools.cache
def _directions() -> list[str]:
    """Returns the names of the directions, in the order of their bits in guard.h."""
    return list(ask(process, "guard_describe")["directions"])


def _open_transfer(level: Level, *directions: str) -> AbstractContextManager[None]:
    """Sets the level for `directions`, or for all three if none is given."""
    require(f"transfer_guard({level!r})")
    bits = sum(1 << _directions().index(direction) for direction in directions or _directions())
    return pushed(lambda: process.guard_push_transfer(bits, LEVELS.index(level)))


def _open_sync(level: str) -> AbstractContextManager[None]:
    require(f"sync_guard({level!r})")
    return pushed(lambda: process.guard_push_sync(SYNC_LEVELS[level]))


def _open_explicit() -> AbstractContextManager[None]:
    return pushed(process.guard_push_explicit)


def _scope(kind: str, level: str, *directions: str) -> Scope[None]:
    opening, known = (_open_sync, SYNC_LEVELS) if kind == "sync" else (_open_transfer, LEVELS)
    word = level.strip().lower().replace("-", "_") if isinstance(level, str) else None
    if word not in known:
        raise ValueError(f"{level!r} is not a {kind} level; write one of {', '.join(known)}")
    if word == "allow" and not active():
        return no_scope()
    return Scope(opening, arguments=(word, *directions))


def sync_guard(level: SyncLevel) -> Scope[None]:
    """Set the level for this thread's waits, hidden and explicit alike.

    At `disallow` a wait raises the framework's own exception at its line, once it has ended.
    At `fail` the process fails when it exits. Waits at `allow` count against no budget.
    """
    return _scope("sync", level)


def transfer_guard(level: Level) -> Scope[None]:
    """Set the level for transfers in all three directions.

    A refused transfer raises the framework's own exception at its line.
    """
    return _scope("transfer", level)


def transfer_guard_host_to_device(level: Level) -> Scope[None]:
    """Set the level for uploads."""
    return _scope("transfer", level, "host_to_device")


def transfer_guard_device_to_device(level: Level) -> Scope[None]:
    """Set the level for copies between two devices."""
    return _scope("transfer", level, "device_to_device")


def transfer_guard_device_to_host(level: Level) -> Scope[None]:
    """Set the level for downloads."""
    return _scope("transfer", level, "device_to_host")


def explicit() -> Scope[None]:
    """Mark the block's transfers as intended. Without the library this does nothing."""
    return Scope(_open_explicit) if active() else no_scope()
