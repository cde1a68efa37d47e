"""The library's settings as flags. The library itself describes and checks them."""

import argparse
import ctypes
import os
import re
from pathlib import Path
from typing import Any

from cudaguard._library import ask
from cudaguard.commands import installation, marks
from cudaguard.commands.parsing import CommandError, Parser

METAVARS = {"log_path": "PATH", "exit_code": "STATUS"}

# The headings in --help. A setting goes under the first whose pattern starts its name.
GROUPS = {
    "starting CUDA": "INIT|CONTEXT|DEVICES|CPU_ONLY",
    "memory": "MEMORY|PREALLOC",
    "transfers": "TRANSFER",
    "waits, storms and budgets": "SYNC|STORM|BUDGET",
    "findings and the log": "LOG|LABELS|PROJECT|SUPPRESSIONS",
    "the process and its children": "",
}


def flag_for(name: str) -> str:
    return "--" + name.removeprefix("GUARD_").lower().replace("_", "-")


def add_flags(parser: Parser, without: tuple[str, ...] = (), is_audit: bool = False) -> None:
    groups = {title: parser.add_argument_group(title) for title in GROUPS}
    defaults = read({"GUARD_MODE": "audit"})["values"] if is_audit else {}
    for setting in installation.describe()["settings"]:
        name, kind = setting["name"], setting["type"]
        if name in without:
            continue
        default = defaults.get(name, setting["default"])
        group = next(
            group for title, group in groups.items() if re.match(f"GUARD_({GROUPS[title]})", name)
        )
        help_text = setting["help"][0].lower() + setting["help"][1:].replace("%", "%%")
        if kind == "boolean":
            group.add_argument(
                flag_for(name), dest=name, action=argparse.BooleanOptionalAction, help=help_text
            )
            continue
        help_text += ": " + ", ".join(setting["words"]) if setting["words"] else ""
        help_text += f" (default: {default})" if default else ""
        metavar = METAVARS.get(kind, kind.upper())
        group.add_argument(flag_for(name), dest=name, metavar=metavar, help=help_text)


def _copy_of_pipe(path: str) -> str:
    """Saves the rules to a file, as every process needs them and a pipe can be read only once."""
    import hashlib

    folder = os.path.abspath(installation.cache_home() / "cudaguard-suppressions")
    try:
        with open(path, "rb") as pipe:
            rules = pipe.read(2 << 20)  # more than the library accepts
        copy = os.path.join(folder, hashlib.sha256(rules).hexdigest()[:16])
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with open(f"{copy}.{os.getpid()}", "wb") as file:
            file.write(rules)
        os.replace(file.name, copy)
    except OSError as error:
        raise CommandError(
            f"--suppressions is a pipe, and cannot be copied to {folder}: {error.strerror}; "
            "name a file"
        ) from None
    return copy


def given_as_flags(options: argparse.Namespace) -> dict[str, str]:
    """Returns the flags as variables. Paths become absolute, as children may run elsewhere."""
    given = {}
    for setting in installation.describe()["settings"]:
        value = getattr(options, setting["name"], None)
        if isinstance(value, bool):
            value = str(int(value))
        elif value and setting["type"].endswith("path"):
            here = os.getcwd().replace("%", "%%") if setting["type"] == "log_path" else os.getcwd()
            value = os.path.join(here, os.path.expanduser(value))
            if setting["name"] == "GUARD_SUPPRESSIONS" and Path(value).is_fifo():
                value = _copy_of_pipe(value)
        elif value and setting["name"] == "GUARD_PROJECT":
            items = (item.strip() for item in value.split(","))
            value = ",".join(
                os.path.abspath(os.path.expanduser(item)) if "/" in item else item for item in items
            )
        if value is not None:
            given[setting["name"]] = value
    return given


def as_array(environment: dict[str, str]) -> Any:
    """Converts the environment to a null-terminated C array."""
    entries = [os.fsencode(f"{name}={value}") for name, value in environment.items()]
    return (ctypes.c_char_p * (len(entries) + 1))(*entries)


def read(environment: dict[str, str]) -> Any:
    """The `errors`, `warnings` and `values` that a process would get from this environment."""
    return ask(installation.library(), "guard_read_settings", as_array(environment))


def check(environment: dict[str, str], flags: dict[str, str]) -> dict[str, str]:
    """Returns the values in force, or stops with each mistake in the user's own spelling."""

    def respell(name: re.Match[str]) -> str:
        return flag_for(name[0]) if name[0] in flags else name[0]

    reading = read(environment | flags)
    if reading["errors"]:
        raise CommandError(*(re.sub(r"^\w+", respell, error) for error in reading["errors"]))
    return dict(reading["values"])


def without_settings(environment: dict[str, str]) -> dict[str, str]:
    own = {setting["name"] for setting in installation.describe()["settings"]}
    own |= {marks.FOLDER, "CUDAGUARD_RUN_ID", "CUDAGUARD_INHERITED_DEVICES"}
    kept = {name: value for name, value in environment.items() if name not in own}
    return kept | {"GUARD_FOLLOW": "0"}  # Otherwise a guard here would restore them.
