"""`cudaguard check-import`, which names the lines of an import that initialise CUDA."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cudaguard.commands import import_results, installation, quantities, settings
from cudaguard.commands.import_results import Observation
from cudaguard.commands.parsing import CommandError, Commands
from cudaguard.commands.supervision import run_to_the_end

PROBE = Path(__file__).with_name("import_probe.py")
PROJECT = (".git", "pyproject.toml", "setup.py")

# These would hide from the check what the module does on its users' machines.
HIDING = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME", "PYTORCH_NVML_BASED_CUDA_CHECK")


def add_to(commands: Commands) -> None:
    parser = commands.add_parser(
        "check-import",
        help="name the lines of an import that start CUDA",
        description="Import each module in a fresh interpreter. No GPU is needed, or touched.",
        epilog="Exit status: 0 if none starts CUDA, 1 if one does, 2 if it cannot tell for one.",
    )
    add = parser.add_argument
    add("modules", nargs="+", metavar="MODULE", help="a module's name, or its file or folder")
    add("--recursive", action="store_true", help="import a package's submodules too")
    add("--exclude", action="append", default=[], metavar="GLOB", help="submodules to leave out")
    add("--format", choices=import_results.FORMATS, default="text", help="the default is text")
    add("--suppressions", dest="GUARD_SUPPRESSIONS", metavar="PATH", help="sites to let through")
    add("--timeout", metavar="TIME", default="120", help="for each MODULE (default: 120 seconds)")
    add("--python", default=sys.executable, help="the interpreter (default: cudaguard's own)")
    parser.set_defaults(act=check_imports)


@dataclass
class Target:
    module: str
    file: str | None
    folders: list[str]  # for the front of sys.path
    recursive: bool
    excluded: list[str]


def import_root(folder: Path) -> Path:
    """Returns the folder above the outermost package. Subpackages need no `__init__.py`."""
    root = folder
    for above in (folder, *folder.parents):
        if (above / "__init__.py").is_file():
            root = above.parent
        elif not above.name.isidentifier() or any((above / name).exists() for name in PROJECT):
            break
    return root


def target_of(given: str, recursive: bool, excluded: list[str]) -> Target:
    path = Path(os.path.abspath(given))
    if "/" not in given and given != "." and not (given.endswith(".py") and path.exists()):
        if all(given.split(".")) and not given.endswith(".py"):
            return Target(given, None, [os.getcwd()], recursive, excluded)
        raise CommandError(f"{given!r} is neither a file nor a module's name")
    file = path / "__init__.py" if path.is_dir() else path
    if not file.is_file() or file.suffix != ".py":
        cause = "is not a Python file or a package's folder" if path.exists() else "does not exist"
        raise CommandError(f"{given} {cause}")
    folder = import_root(file.parent)
    names = file.with_suffix("").relative_to(folder).parts
    name = ".".join(names[:-1] if file.stem == "__init__" else names)
    return Target(name, str(file), [str(folder), os.getcwd()], recursive, excluded)


def read_lines(path: Path) -> list[dict[str, Any]]:
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def run_probe(command: list[str], environment: dict[str, str], output: Path, timeout: float) -> str:
    """Returns how the interpreter ended."""
    with output.open("wb") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        status = run_to_the_end(command, environment, timeout, start_new_session=True, **streams)
    if status is None:
        return f"the import did not end within {timeout:g} s; --timeout allows more"
    if status < 0:
        return f"the import crashed: {signal.strsignal(-status)}"
    return f"the interpreter exited during the import, with status {status}"


def observe(
    target: Target, options: argparse.Namespace, environment: dict[str, str]
) -> Observation:
    with tempfile.TemporaryDirectory(prefix="cudaguard-") as folder:
        log, calls, outcome, output = (Path(folder, n) for n in ("log", "calls", "end", "out"))
        own = {"GUARD_LOG": str(log).replace("%", "%%"), "CUDASIM_RECORD": str(calls)}
        command = [options.python, str(PROBE), json.dumps(asdict(target)), str(outcome)]
        problems = [run_probe(command, environment | own, output, options.timeout)]
        if outcome.exists() and outcome.stat().st_size > 0:
            problems = json.loads(outcome.read_bytes())
        with output.open("rb") as file:
            file.seek(max(0, output.stat().st_size - 65536))
            printed = file.read().decode(errors="replace")

        events = read_lines(log)
        findings = {event["id"]: event for event in events if event["event"] == "finding"}
        reached_driver = any(call["api"] == "cuInit" for call in read_lines(calls))
    if not problems and not any(event["event"] == "end" for event in events):
        problems = ["the guard's log could not be written"]
    if not problems and reached_driver and not findings and not options.GUARD_SUPPRESSIONS:
        problems = ["something called cuInit by a route that the guard does not see"]
    starts = [import_results.start_of(finding, str(PROBE)) for finding in findings.values()]
    return Observation(target.module, target.file, starts, problems, printed)


def check_imports(options: argparse.Namespace) -> int:
    targets = [target_of(given, options.recursive, options.exclude) for given in options.modules]
    options.timeout = quantities.seconds("--timeout", options.timeout)
    flags = settings.given_as_flags(options)
    settings.check({}, flags)

    environment = settings.without_settings(dict(os.environ))
    environment = {name: value for name, value in environment.items() if name not in HIDING}
    environment = installation.with_preload(installation.with_simulator(environment))
    # cuInit reports no device, so the module behaves as it does on a machine without a GPU.
    environment |= flags | {"GUARD_INIT": "log", "CUDASIM_FAIL": "cuInit=100"}
    seen = (observe(target, options, environment) for target in targets)
    return import_results.show(seen, options.format)
