"""Scopes and findings for a program that runs under `cudaguard run`.

PYTEST_DONT_REWRITE: a program may import this before it starts pytest.
"""

from cudaguard._budget import Usage, budget
from cudaguard._findings import Finding, Frame, findings
from cudaguard._levels import (
    Level,
    SyncLevel,
    explicit,
    sync_guard,
    transfer_guard,
    transfer_guard_device_to_device,
    transfer_guard_device_to_host,
    transfer_guard_host_to_device,
)
from cudaguard._library import NotActiveError, active
from cudaguard._no_gpu import no_gpu
from cudaguard._recording import Violation
from cudaguard._scope import Scope

__all__ = [
    "Finding",
    "Frame",
    "Level",
    "NotActiveError",
    "Scope",
    "SyncLevel",
    "Usage",
    "Violation",
    "active",
    "budget",
    "explicit",
    "findings",
    "no_gpu",
    "sync_guard",
    "transfer_guard",
    "transfer_guard_device_to_device",
    "transfer_guard_device_to_host",
    "transfer_guard_host_to_device",
]
