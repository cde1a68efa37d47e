"""Restarts pytest with the library preloaded, and with the settings that the options need."""

import os
import shlex
import sys
import traceback
from types import FrameType

import pytest

from cudaguard import active
from cudaguard.commands import (
    demands,
    dry_run,
    installation,
    run,
    settings,
    simulation,
    supervision,
)
from cudaguard.commands.parsing import CommandError
from cudaguard.pytest_plugin import gpus
from cudaguard.pytest_plugin.options import Choices, is_true, word

PREALLOC_LIMIT = "256M"
RESTARTED = "CUDAGUARD_PYTEST_RESTARTED"
WAY_OUT = "to run the tests unguarded, add --no-guard"

# It is safe to restart the process if only these launchers are on its stack.
LAUNCHING_PACKAGES = {"_pytest", "pytest", "pluggy", "runpy", "coverage", "cudaguard"}
LAUNCHING_SCRIPTS = {"pytest", "py.test", "coverage", "coverage3"}


def _check_settings(choices: Choices) -> list[str]:
    """Stops at settings that are bad or that defeat an option. Returns the warnings."""
    try:
        reading = settings.read(dict(os.environ))
    except CommandError as error:
        raise pytest.UsageError(*error.lines, WAY_OUT) from None
    mode = word(reading["values"]["GUARD_MODE"])
    # If the audit was turned on outside pytest, a bad setting must not stop the tests.
    if reading["errors"] and (choices.is_on or mode != "audit"):
        raise pytest.UsageError(*reading["errors"])
    if mode == "off":
        raise pytest.UsageError(
            "the run would not be guarded, because GUARD_MODE is off; unset it, or add --no-guard"
        )
    if mode == "audit" and choices.device:
        raise pytest.UsageError(
            f"--guard-device={choices.device} cannot hold, because GUARD_MODE=audit hides and "
            "caps nothing; unset it, or use --guard alone"
        )
    return [*reading["errors"], *reading["warnings"]]


def _missing_settings(choices: Choices, environment: dict[str, str]) -> dict[str, str]:
    if choices.device == "cpu" and not is_true(environment.get("GUARD_CPU_ONLY", "")):
        return {"GUARD_CPU_ONLY": "1"}
    if choices.device in ("gpu", "both") and not word(environment.get("GUARD_PREALLOC_LIMIT", "")):
        return {"GUARD_PREALLOC_LIMIT": PREALLOC_LIMIT}
    return {}


def _lacks_simulator(choices: Choices) -> bool:
    if choices.simulate is None or simulation.is_simulated():
        return False
    if choices.simulate == "true":
        return True
    wants_no_gpu = choices.device == "cpu" or is_true(os.environ.get("GUARD_CPU_ONLY", ""))
    return not wants_no_gpu and gpus.why_there_is_none() is not None


def _is_in_force(choices: Choices) -> bool:
    if not active() or _lacks_simulator(choices):
        return False
    return not (choices.device and _missing_settings(choices, run.first_environment()))


def _only_launches(frame: FrameType) -> bool:
    module = getattr(frame.f_globals.get("__spec__"), "name", None)
    if module is None:
        return os.path.basename(frame.f_code.co_filename) in LAUNCHING_SCRIPTS
    return module.partition(".")[0] in LAUNCHING_PACKAGES


def _what_to_run(choices: Choices, command: str) -> str:
    needed = _missing_settings(choices, {})
    flags = [
        settings.flag_for(name) + ("" if name == "GUARD_CPU_ONLY" else f"={value}")
        for name, value in needed.items()
    ]
    flags += ["--simulate"] if _lacks_simulator(choices) else []
    return f"run `{' '.join(['cudaguard run', *flags, '--', command])}` instead"


def restart_if_needed(choices: Choices, config: pytest.Config) -> None:
    """Replaces this process with the same command under the guard, unless already guarded."""
    was_restarted = os.environ.pop(RESTARTED, None) == str(os.getpid())
    _check_settings(choices)
    if _is_in_force(choices):
        return
    if was_restarted:
        reason = demands.reach(sys.executable).reason or "did not load it"
        raise pytest.UsageError(
            f"pytest restarted with libguard.so in LD_PRELOAD, but {sys.executable} {reason}; "
            "run `cudaguard doctor` to see what bypasses the guard",
            WAY_OUT,
        )
    if not all(_only_launches(frame) for frame, _ in traceback.walk_stack(sys._getframe())):
        command = shlex.join([os.path.basename(sys.executable), *sys.orig_argv[1:]])
        raise pytest.UsageError(
            "the guard has to be preloaded with its settings, and pytest cannot restart for that "
            f"inside another program, as under pytest.main(); {_what_to_run(choices, command)}",
            WAY_OUT,
        )

    environment = run.users_environment() | {RESTARTED: str(os.getpid())}
    environment |= _missing_settings(choices, environment)
    sys.stdout.flush()
    sys.stderr.flush()
    os.chdir(config.invocation_params.dir)
    try:
        environment = installation.with_preload(environment)
        if _lacks_simulator(choices):
            environment = simulation.followed(simulation.simulated(environment))
            environment = dry_run.begin(environment, sys.orig_argv)
        supervision.become([sys.executable, *sys.orig_argv[1:]], environment)
    except CommandError as error:
        raise pytest.UsageError(*error.lines) from None


def verify(choices: Choices, config: pytest.Config) -> list[str]:
    """Stops a run that is not guarded as it asked to be. Returns the settings' warnings."""
    warnings = _check_settings(choices)
    if not _is_in_force(choices):
        command = shlex.join(["pytest", *map(str, config.invocation_params.args)])
        raise pytest.UsageError(
            "the plugin was loaded or turned on by a conftest.py, which is too late to restart "
            "pytest with the guard preloaded; " + _what_to_run(choices, command)
        )
    arguments = [*config.getini("addopts"), *map(str, config.invocation_params.args)]
    dry_run.join_as_pytest(arguments, config.rootpath)
    return warnings
