"""`cudaguard run` and `cudaguard audit`."""

import argparse
import os
import shutil
import signal
from pathlib import Path

from cudaguard._messages import say
from cudaguard.commands import (
    demands,
    dry_run,
    installation,
    marks,
    quantities,
    settings,
    simulation,
)
from cudaguard.commands.demands import Demands
from cudaguard.commands.parsing import CommandError, Commands
from cudaguard.commands.signals import die_by
from cudaguard.commands.supervision import become, supervise

TIMED_OUT = 124  # as timeout(1) has it
CRASHES = {
    signal.SIGABRT,
    signal.SIGBUS,
    signal.SIGFPE,
    signal.SIGILL,
    signal.SIGKILL,
    signal.SIGSEGV,
}

EXAMPLES = {
    "run": """
  cudaguard run --transfer=disallow -- python train.py    refuse hidden copies
  cudaguard run --cpu-only -- pytest                      keep a test run off the GPU
  cudaguard run --memory-limit=8G -- python serve.py      cap its memory
""",
    "audit": """
  cudaguard audit -- python train.py                      print findings, and then the report
  cudaguard audit --log=logs/%h-%p.jsonl -- python train.py && cudaguard report logs
  cudaguard audit --simulate -- python train.py           on a machine with no GPU
""",
}


def add_to(commands: Commands) -> None:
    for name, mode, summary in [
        ("run", "enforce", "run a command under the guard"),
        ("audit", "audit", "run a command unchanged, and report what it does"),
    ]:
        usage = "%(prog)s [settings] -- COMMAND..."
        parser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.\nEach setting wins over its GUARD_ variable.",
            usage=usage,
            epilog=f"examples:{EXAMPLES[name]}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        settings.add_flags(parser, without=("GUARD_MODE",), is_audit=mode == "audit")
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


def final_status(told: set[str] | None, asked: Demands, has_failed: bool) -> int:
    """For a command that has exited 0, from what its processes have `told`."""
    failure = asked.exit_code or 1
    if told is None:
        say("warning: the job removed the folder in which its processes report their failures")
        return failure if asked.is_strict else 0
    if asked.needs_context and (cause := marks.why_nothing_was_checked(told)):
        say(cause)
        say(f"{marks.STRICT}, which is on for a gate; --no-strict turns it off")
        return failure
    if asked.is_audit and "cuda_call" not in told:
        say(marks.NO_CUDA_CALL)
    if cause := asked.failure_in(told):
        say(cause)
    return failure if cause or has_failed else 0


def run_as_child(
    command: list[str], environment: dict[str, str], asked: Demands, timeout: float | None
) -> tuple[int | None, set[str] | None]:
    """Returns the job's code, as `supervise` does, and the marks that its processes left."""
    watch, run_id = marks.begin(asked.can_fail), demands.new_run_id()
    try:
        own_logs = watch.make_log_folder() if watch and asked.is_audit and not asked.log else None
        if watch and asked.is_audit and asked.exit_code:
            watch.carry_all_failures()
        environment = environment | {demands.RUN_ID: run_id} | asked.log_variables
        environment |= {marks.FOLDER: str(watch.folder)} if watch else {}
        code = supervise(command, environment, timeout, asked.log)
        if log := f"{own_logs}/run.jsonl".replace("%", "%%") if own_logs else asked.log_pattern:
            log_failed = bool(watch and "log_failed" in (watch.read() or ()))
            demands.log_run_end(log, run_id, code, log_failed=log_failed)
        if own_logs:
            from cudaguard.commands import reporting

            reporting.print_short(str(own_logs))
    finally:
        told = watch.collect() if watch else {"cuda_call"}
    return code, told


def has_failed_by_itself(code: int, asked: Demands) -> bool:
    """It did not succeed, fail to start, get the guard's exit code or obey a signal."""
    return -code in CRASHES if code < 0 else code not in (0, 126, 127, asked.exit_code)


def log_interval(timeout: float) -> str:
    """A process that a signal ends writes no last counts, so the ones before must be fresh."""
    return f"{min(timeout / 20, 60):.3f}"


def is_in_reach(program: str, simulate: bool) -> bool:
    """A static program such as uv has nothing to guard, and passes the preload on."""
    reach = demands.reach(program if "/" in program else shutil.which(program) or "")
    if simulate and reach.is_privileged:
        raise CommandError(
            f"{program} {reach.reason}, so --simulate cannot keep it from a real GPU"
        )
    if not (reach.reason and reach.can_load_driver):
        return True
    say(f"warning: {program} {reach.reason}, so it is not guarded itself")
    return False


def command_in(options: argparse.Namespace) -> list[str]:
    command = list(options.command[1:] if options.command[:1] == ["--"] else options.command)
    if not command or not command[0]:
        raise CommandError(
            "there is no command to run; write it after --, as in -- python train.py"
        )
    return command


def run(options: argparse.Namespace) -> int:
    flags = settings.given_as_flags(options)
    environment = users_environment()
    # In an audit the library warns of a bad variable and goes on, so only the flags are checked.
    settings.check({} if options.GUARD_MODE == "audit" else environment, flags)
    asked = demands.of(environment | flags)
    flag = "--log" if "GUARD_LOG" in flags else "GUARD_LOG"
    if asked.log_error:
        raise CommandError(asked.log_error.replace("GUARD_LOG", flag, 1))
    if os.path.isdir(asked.log):
        example = os.path.join(asked.log_pattern, "%h-%p.jsonl")
        raise CommandError(f"{flag} names a folder; name a file in it, as in {example}")
    machine = simulation.variables_for(options, options.command)
    timeout = None if options.timeout is None else quantities.seconds("--timeout", options.timeout)
    command = command_in(options)

    has_failed = not is_in_reach(command[0], options.simulate) and asked.is_strict
    if has_failed:
        say(f"{marks.STRICT} and the warning above")
    environment = installation.with_preload(environment | flags)
    if options.simulate:
        environment = simulation.followed(simulation.simulated(environment | machine))
        environment = dry_run.begin(environment, command, options.simulate_keep)
        say(simulation.notice(environment))
    if timeout is not None and not environment.get("GUARD_LOG_INTERVAL"):
        environment["GUARD_LOG_INTERVAL"] = log_interval(timeout)
    if not (asked.can_fail or asked.is_audit or asked.log or timeout or options.simulate):
        become(command, environment)

    code, told = run_as_child(command, environment, asked, timeout)
    read_uncomputed = dry_run.has_turned_dry(environment)
    for line in dry_run.end(environment, code):
        say(line)
    if code is None:
        say(f"ended {command[0]} after {timeout:g} s, because of --timeout")
        if read_uncomputed:
            say(simulation.TIMEOUT_NOTE)
        return TIMED_OUT
    if read_uncomputed and has_failed_by_itself(code, asked):
        say(simulation.FAILURE_NOTE)
    return die_by(-code) if code < 0 else code or final_status(told, asked, has_failed)
