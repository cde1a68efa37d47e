"""`cudaguard check-import`."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cudaguard._findings import Frame, shortened
from cudaguard.commands import installation, settings
from cudaguard.commands.parsing import CommandError, Commands, printable

PROBE = Path(__file__).with_name("import_probe.py")
CLEAN, STARTS_CUDA, UNKNOWN = 0, 1, 2

# These would hide from the check what the module does on its users' machines.
HIDING = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME", "PYTORCH_NVML_BASED_CUDA_CHECK")


def seconds(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise ValueError(text)
    return float(text)


def add_to(commands: Commands) -> None:
    parser = commands.add_parser(
        "check-import",
        help="name the line of an import that starts CUDA",
        description="Import each module in a fresh interpreter. No GPU is needed, or touched.",
        epilog="Exit status: 0 if none starts CUDA, 1 if one does, 2 if it cannot tell for one.",
    )
    add = parser.add_argument
    add("modules", nargs="+", metavar="MODULE")
    add("--suppressions", dest="GUARD_SUPPRESSIONS", metavar="PATH", help="sites to let through")
    add("--timeout", type=seconds, default=120, help="seconds for each import (default: 120)")
    add("--python", default=sys.executable, help="the interpreter (default: cudaguard's own)")
    parser.set_defaults(act=check_imports)


@dataclass
class Observation:
    findings: list[dict[str, Any]]
    problem: str
    output: str


def read_lines(path: Path) -> list[dict[str, Any]]:
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def run_probe(command: list[str], environment: dict[str, str], output: Path, timeout: float) -> str:
    """Returns how the interpreter ended. Whatever the import started ends with it."""
    with output.open("wb") as file:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        try:
            probe = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
        except OSError as error:
            raise CommandError(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        status = probe.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"the import did not end within {timeout:g} s; --timeout allows more"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(probe.pid, signal.SIGKILL)
        probe.wait()
    if status < 0:
        return f"the import crashed: {signal.strsignal(-status)}"
    return f"the interpreter exited during the import, with status {status}"


def observe(module: str, options: argparse.Namespace, environment: dict[str, str]) -> Observation:
    with tempfile.TemporaryDirectory(prefix="cudaguard-") as folder:
        log, calls, outcome, output = (Path(folder, n) for n in ("log", "calls", "end", "out"))
        own = {"GUARD_LOG": str(log).replace("%", "%%"), "CUDASIM_RECORD": str(calls)}
        command = [options.python, str(PROBE), module, str(outcome)]
        problem = run_probe(command, environment | own, output, options.timeout)
        if outcome.exists() and outcome.stat().st_size > 0:
            problem = outcome.read_text(encoding="utf-8").strip()
        with output.open("rb") as file:
            file.seek(max(0, output.stat().st_size - 65536))
            printed = file.read().decode(errors="replace")

        events = read_lines(log)
        findings = {event["id"]: event for event in events if event["event"] == "finding"}
        reached_driver = any(call["api"] == "cuInit" for call in read_lines(calls))
    if not problem and not any(event["event"] == "end" for event in events):
        problem = "the guard's log could not be written"
    if not problem and reached_driver and not findings and not options.GUARD_SUPPRESSIONS:
        problem = "something called cuInit by a route that the guard does not see"
    return Observation(list(findings.values()), problem, printed)


def frame_of(fields: dict[str, Any]) -> Frame:
    return shortened(Frame(**fields), os.getcwd())


def describe(finding: dict[str, Any]) -> list[str]:
    lines = [f"  at {frame_of(finding['site'])}"]
    if finding["caller"]:
        lines.append(f"  through {frame_of(finding['caller'])}")
    chain = [frame_of(frame) for frame in finding["imports"] if frame["file"] != str(PROBE)]
    if chain:
        lines += ["  during these imports:", *(f"    {f.file}:{f.line}" for f in chain)]
    return lines


def report(module: str, seen: Observation) -> int:
    if seen.findings:
        status, lines = STARTS_CUDA, [f"import {module} starts CUDA"]
        lines += [line for finding in seen.findings for line in describe(finding)]
        lines.append("  fix: move it out of the import, into the code that needs it")
        if seen.problem:
            lines.append(f"  there may be more, as {seen.problem.splitlines()[0]}")
    elif seen.problem:
        status, lines = UNKNOWN, [f"import {module}: cannot tell, because {seen.problem}"]
        lines += [f"  | {line}" for line in seen.output.splitlines()[-15:]]
    else:
        status, lines = CLEAN, [f"import {module} does not start CUDA"]
    print("\n".join(map(printable, lines)), flush=True)
    return status


def check_imports(options: argparse.Namespace) -> int:
    for module in options.modules:
        if module.endswith(".py") or "/" in module or not all(module.split(".")):
            name = module.removesuffix(".py").strip("./").replace("/", ".") or "package.module"
            raise CommandError(f"{module!r} is not a module's name; write one such as {name}")
    flags = settings.given_as_flags(options)
    settings.check({}, flags)

    environment = settings.without_settings(dict(os.environ))
    environment = {name: value for name, value in environment.items() if name not in HIDING}
    environment = installation.with_preload(installation.with_simulator(environment))
    # With no device to be had, a module goes the way that it does on a machine without a GPU.
    environment |= flags | {"GUARD_INIT": "log", "CUDASIM_FAIL": "cuInit=100"}
    return max([report(name, observe(name, options, environment)) for name in options.modules])
