"""`cudaguard run` and `cudaguard audit`."""

import argparse
import contextlib
import os
import shutil
import signal
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from cudaguard.commands import installation, quantities, settings, simulation
from cudaguard.commands.parsing import CommandError, Commands, printable
from cudaguard.commands.supervision import FORWARDED, become, die_by, supervise

TIMED_OUT = 124  # as timeout(1) has it
PRIVILEGED = "runs with other privileges"


class Plan(NamedTuple):
    """The reasons to outlive the command."""

    exit_code: int
    timeout: float | None
    simulate: bool


def add_to(commands: Commands) -> None:
    for name, mode, summary in [
        ("run", "enforce", "run a command under the guard"),
        ("audit", "audit", "run a command unchanged, and report what it does"),
    ]:
        usage = "%(prog)s [settings] -- COMMAND..."
        parser = commands.add_parser(name, help=summary, description=summary, usage=usage)
        settings.add_flags(parser, without=("GUARD_MODE",))
        simulation.add_flags(parser)
        parser.add_argument(
            "--timeout", metavar="TIME", help=f"end the command then, with status {TIMED_OUT}"
        )
        parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
        parser.set_defaults(act=run, GUARD_MODE=mode)


def first_environment() -> dict[str, str]:
    """The one that this process started with, whatever has become of os.environ since."""
    entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    return dict(os.fsdecode(entry).partition("=")[::2] for entry in entries)


def users_environment() -> dict[str, str]:
    """Without the LC_CTYPE that Python sets for itself in the C locale."""
    environment = dict(os.environ)
    if "LC_CTYPE" in environment and os.path.exists("/proc/self/environ"):
        del environment["LC_CTYPE"]
        environment |= {k: v for k, v in first_environment().items() if k == "LC_CTYPE"}
    return environment


def why_it_escapes(program: str) -> str | None:
    """Why the loader would not preload into this program."""
    interpreter_segment = 3
    try:
        status = os.stat(program)
        with open(program, "rb") as file:
            head = file.read(4096)
    except OSError:
        return None
    if (status.st_mode & 0o4000 and status.st_uid != os.getuid()) or (
        status.st_mode & 0o2000 and status.st_gid != os.getgid()
    ):
        return PRIVILEGED
    if not head.startswith(b"\x7fELF\x02") or len(head) < 64:
        return None
    start, size, count = struct.unpack_from("<Q14xHH", head, 32)
    kinds = [int.from_bytes(head[start + n * size :][:4], "little") for n in range(count)]
    return None if interpreter_segment in kinds else "is linked statically"


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed standard error is no reason to change the status
        os.write(2, os.fsencode(f"cudaguard: {printable(text)}\n"))


@contextlib.contextmanager
def watch_for_violations(environment: dict[str, str]) -> Iterator[Callable[[], bool]]:
    """Has every process in `environment` mark a file. Yields whether one has."""
    import tempfile

    outer_mark = environment.get("CUDAGUARD_VIOLATIONS", "")
    with tempfile.NamedTemporaryFile(prefix="cudaguard-") as mark:

        def violated() -> bool:
            return os.fstat(mark.fileno()).st_size > 0

        environment["CUDAGUARD_VIOLATIONS"] = mark.name
        yield violated
        if violated() and os.path.exists(outer_mark):
            os.truncate(outer_mark, 1)


def run_as_child(command: list[str], environment: dict[str, str], plan: Plan) -> int:
    watch = watch_for_violations(environment) if plan.exit_code else contextlib.nullcontext(bool)
    with watch as has_violated:
        status = supervise(command, environment, plan.timeout)
        violated = has_violated()
    if status is None:
        say(f"ended {command[0]} after {plan.timeout:g} s, because of --timeout")
        if plan.simulate:
            say(simulation.TIMEOUT_NOTE)
        return TIMED_OUT
    if plan.simulate and has_failed_by_itself(os.waitstatus_to_exitcode(status), plan):
        say(simulation.FAILURE_NOTE)
    if os.WIFSIGNALED(status):
        return die_by(os.WTERMSIG(status))
    return os.WEXITSTATUS(status) or (plan.exit_code if violated else 0)


def has_failed_by_itself(code: int, plan: Plan) -> bool:
    """It did not succeed, fail to start, get the guard's exit code or obey a signal."""
    return code not in (0, 126, 127, plan.exit_code, -signal.SIGPIPE) and -code not in FORWARDED


def check_reach(program: str, simulate: bool) -> None:
    reason = why_it_escapes(shutil.which(program) or "")
    if simulate and reason == PRIVILEGED:
        raise CommandError(f"{program} {reason}, so --simulate cannot keep it from a real GPU")
    if reason:
        say(f"warning: {program} {reason}, so it is not guarded itself")


def run(options: argparse.Namespace) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    flags = settings.given_as_flags(options)
    environment = users_environment()
    if options.GUARD_MODE == "audit":
        # The library warns of a bad variable and goes on, as an audit must.
        settings.check({}, flags)
        values = settings.read(environment | flags)["values"]
    else:
        values = settings.check(environment, flags)
    cards = simulation.cards_from_flags(options)
    timeout = None if options.timeout is None else quantities.seconds("--timeout", options.timeout)
    if not command or not command[0]:
        raise CommandError(
            "there is no command to run; write it after --, as in -- python train.py"
        )

    check_reach(command[0], options.simulate)
    environment = installation.with_preload(environment | flags)
    if options.simulate:
        environment = simulation.simulated(environment | cards)
        say(simulation.notice(environment))
    if timeout is not None and not environment.get("GUARD_LOG_INTERVAL"):
        # A process that a signal ends writes no last counts, so the ones before must be fresh.
        environment["GUARD_LOG_INTERVAL"] = f"{min(timeout / 20, 60):.3f}"
    plan = Plan(int(values["GUARD_EXIT_CODE"]), timeout, options.simulate)
    if any(plan):
        return run_as_child(command, environment, plan)
    become(command, environment)
