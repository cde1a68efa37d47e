"""The command-line options and their twins in the configuration file."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import NamedTuple, cast

import pytest

from cudaguard._levels import LEVELS, Level

FIXTURE = "guard_device"
DEVICES = ("cpu", "gpu")
YES, NO = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
LEGS = "cudaguard-legs"  # the name under which the fixture finds the run's `Legs`


class Choices(NamedTuple):
    """What the run was asked for."""

    is_on: bool
    device: str | None
    transfer: Level | None
    simulate: str | None  # "true" or "auto"
    legs: str | None  # the device, which --no-guard keeps so that tests keep their names
    is_declined: bool


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("cudaguard", "guarding the GPU with cudaguard")
    on = "Guard the run, with the GUARD_* settings as they are"
    group.addoption("--guard", action="store_true", help=on)
    parser.addini("guard", on, type="bool", default=False)
    off = "Run without the guard, whatever the other options and the configuration say"
    group.addoption("--no-guard", action="store_true", help=off)

    device = (
        "cpu: hide every GPU from the run. gpu: keep imports from preallocating. "
        "both: the same, and run each test that takes guard_device on each device"
    )
    group.addoption("--guard-device", metavar="{cpu,gpu,both}", help=device)
    parser.addini("guard_device", device)

    transfer = f"The transfer level of every test body: {', '.join(LEVELS)}"
    group.addoption("--guard-transfer", metavar="LEVEL", help=transfer)
    parser.addini("guard_transfer", transfer)

    simulate = "Give the run a simulated GPU, which computes on the CPU"
    # Each form is its own option, so that a path after the bare one is not taken as its value.
    forms = {
        "": ("true", simulate),
        "=auto": ("auto", "The same, only where there is no GPU"),
        "=true": ("true", argparse.SUPPRESS),
        "=false": ("false", "Do not simulate, whatever the configuration says"),
    }
    for ending, (value, text) in forms.items():
        name = f"--guard-simulate{ending}"
        group.addoption(name, dest="guard_simulate", action="store_const", const=value, help=text)
    parser.addini("guard_simulate", f"{simulate}: true, false, or auto for where there is no GPU")


def word(text: str) -> str:
    """The spelling that the library reads a setting's word as."""
    return text.strip().strip("'\"").strip().lower().replace("-", "_")


def is_true(value: str) -> bool:
    return word(value) in YES


def _from_file(config: pytest.Config, name: str, fix: str) -> object:
    try:
        return config.getini(name)
    except (pytest.UsageError, TypeError, ValueError, AttributeError) as error:
        raise pytest.UsageError(f"{name} in the configuration: {error}; write {fix}") from None


def _choice(
    config: pytest.Config, parsed: argparse.Namespace, name: str, words: Sequence[str], fix: str
) -> str | None:
    typed = getattr(parsed, name)
    source = f"--{name.replace('_', '-')}={typed}"
    if typed is None:
        typed = _from_file(config, name, fix)
        if typed == "":
            return None
        source = f"{name} = {typed!r} in the configuration"
    if word(str(typed)) not in words:
        raise pytest.UsageError(f"{source} is not known; write {fix}")
    return word(str(typed))


def read(config: pytest.Config, parsed: argparse.Namespace) -> Choices:
    """An option wins over its twin."""
    device = _choice(config, parsed, "guard_device", (*DEVICES, "both"), "one of cpu, gpu, both")
    transfer = _choice(config, parsed, "guard_transfer", LEVELS, f"one of {', '.join(LEVELS)}")
    fix = '"true", "false" or "auto", in quotes'
    simulate = _choice(config, parsed, "guard_simulate", (*YES, *NO, "auto", ""), fix)
    simulate = "true" if simulate in YES else "auto" if simulate == "auto" else None
    is_on = _from_file(config, "guard", "true or false") or parsed.guard
    is_on = is_on or device or transfer or simulate
    if parsed.no_guard:
        return Choices(False, None, None, None, None if device == "gpu" else device, True)
    return Choices(bool(is_on), device, cast("Level | None", transfer), simulate, device, False)
