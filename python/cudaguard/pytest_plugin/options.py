"""The command-line options and their twins in the configuration file."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import NamedTuple, cast

import pytest

from cudaguard._transfers import LEVELS, Level

FIXTURE = "guard_device"
DEVICES = ("cpu", "gpu")
LEGS = "cudaguard-legs"  # the name under which the fixture finds the run's `Legs`


class Choices(NamedTuple):
    """What the run was asked for."""

    is_on: bool
    device: str | None
    transfer: Level | None


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("cudaguard", "guarding the GPU with cudaguard")
    on = "Guard the run, with the GUARD_* settings as they are"
    group.addoption("--guard", action="store_true", help=on)
    parser.addini("guard", on, type="bool", default=False)

    device = (
        "cpu: hide every GPU from the run. gpu: keep imports from preallocating. "
        "both: the same, and run each test that takes guard_device on each device"
    )
    group.addoption("--guard-device", metavar="{cpu,gpu,both}", help=device)
    parser.addini("guard_device", device)

    transfer = f"The transfer level of every test body: {', '.join(LEVELS)}"
    group.addoption("--guard-transfer", metavar="LEVEL", help=transfer)
    parser.addini("guard_transfer", transfer)


def word(text: str) -> str:
    """The spelling that the library reads a setting's word as."""
    return text.strip().strip("'\"").strip().lower().replace("-", "_")


def _from_file(config: pytest.Config, name: str, fix: str) -> object:
    try:
        return config.getini(name)
    except (pytest.UsageError, TypeError, ValueError, AttributeError) as error:
        raise pytest.UsageError(f"{name} in the configuration: {error}; write {fix}") from None


def _choice(
    config: pytest.Config, parsed: argparse.Namespace, name: str, words: Sequence[str]
) -> str | None:
    fix = f"one of {', '.join(words)}"
    typed = getattr(parsed, name)
    source = f"--{name.replace('_', '-')}={typed}"
    if typed is None:
        typed = _from_file(config, name, fix)
        if typed == "":
            return None
        source = f"{name} = {typed!r} in the configuration"
    if not isinstance(typed, str) or word(typed) not in words:
        raise pytest.UsageError(f"{source} is not known; write {fix}")
    return word(typed)


def read(config: pytest.Config, parsed: argparse.Namespace) -> Choices:
    """An option wins over its twin."""
    device = _choice(config, parsed, "guard_device", (*DEVICES, "both"))
    transfer = _choice(config, parsed, "guard_transfer", LEVELS)
    is_on = _from_file(config, "guard", "true or false") or parsed.guard or device or transfer
    return Choices(bool(is_on), device, cast("Level | None", transfer))
