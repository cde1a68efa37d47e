"""`cudaguard run` and `cudaguard audit`."""

import argparse
import contextlib
import os
import shutil
import signal
import struct
from pathlib import Path
from typing import NamedTuple

from cudaguard.commands import installation, marks, policies, quantities, settings, simulation
from cudaguard.commands.parsing import CommandError, Commands, printable
from cudaguard.commands.signals import die_by
from cudaguard.commands.supervision import become, supervise

TIMED_OUT = 124  # as timeout(1) has it
PRIVILEGED = "runs with other privileges"
CAPABLE = "has file capabilities"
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
  cudaguard audit -- python train.py                      print each finding once
  cudaguard audit --log=logs/%h-%p.jsonl -- python train.py && cudaguard report logs
  cudaguard audit --simulate -- python train.py           on a machine with no GPU
""",
}


class Plan(NamedTuple):
    """The reasons to outlive the command."""

    exit_code: int
    timeout: float | None
    simulate: bool
    can_fail: bool
    needs_cuda_call: bool
    has_failed: bool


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


def _why_it_is_privileged(program: str) -> str | None:
    status = os.stat(program)
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        return None
    if (status.st_mode & 0o4000 and status.st_uid != os.getuid()) or (
        status.st_mode & 0o2000 and status.st_gid != os.getgid()
    ):
        return PRIVILEGED
    return CAPABLE if os.getuid() and "security.capability" in os.listxattr(program) else None


def why_it_escapes(program: str, interpreters: int = 5) -> str | None:
    """Why the library would not guard this program. shim/children/programs.cpp asks of children."""
    if not os.path.isfile(program):
        return None
    head = b""
    with contextlib.suppress(OSError), open(program, "rb") as file:
        head = file.read(4096)
    if head.startswith(b"#!"):
        words = head[2:].partition(b"\n")[0].partition(b"\0")[0].split()
        if not (words and interpreters):
            return None
        return why_it_escapes(os.fsdecode(words[0]), interpreters - 1)
    with contextlib.suppress(OSError):
        if reason := _why_it_is_privileged(program):
            return reason
    if not head.startswith(b"\x7fELF\x02") or len(head) < 64:
        return None
    interpreter_segment = 3
    start, size, count = struct.unpack_from("<Q14xHH", head, 32)
    kinds = [int.from_bytes(head[start + n * size :][:4], "little") for n in range(count)]
    if interpreter_segment not in kinds:
        return None if os.path.basename(program).startswith("ld-linux") else "is linked statically"
    return "is linked to musl" if b"/ld-musl-" in head else None


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed standard error is no reason to change the status
        os.write(2, os.fsencode(f"cudaguard: {printable(text)}\n"))


def final_status(told: set[str] | None, plan: Plan, is_audit: bool) -> int:
    """For a command that has exited 0, from what its processes have `told`."""
    if told is None:
        say("warning: the job removed the folder in which its processes report their failures")
        return (plan.exit_code or 1) if plan.needs_cuda_call or plan.has_failed else 0
    if "cuda_call" not in told and (is_audit or plan.needs_cuda_call):
        say(marks.NO_CUDA_CALL)
        if plan.needs_cuda_call:
            say("failed because of GUARD_STRICT")
            return plan.exit_code or 1
    if plan.has_failed or (plan.can_fail and "failure" in told):
        return plan.exit_code or 1
    return plan.exit_code if "violation" in told else 0


def run_as_child(command: list[str], environment: dict[str, str], plan: Plan) -> int:
    is_audit = environment["GUARD_MODE"] == "audit"
    watch = marks.Marks() if plan.exit_code or plan.can_fail or is_audit else None
    if watch:
        environment = environment | {marks.FOLDER: str(watch.folder)}
    try:
        status = supervise(command, environment, plan.timeout)
    finally:
        told = watch.collect() if watch else set()
    if status is None:
        say(f"ended {command[0]} after {plan.timeout:g} s, because of --timeout")
        if plan.simulate:
            say(simulation.TIMEOUT_NOTE)
        return TIMED_OUT
    if plan.simulate and has_failed_by_itself(os.waitstatus_to_exitcode(status), plan):
        say(simulation.FAILURE_NOTE)
    if os.WIFSIGNALED(status):
        return die_by(os.WTERMSIG(status))
    return os.WEXITSTATUS(status) or final_status(told, plan, is_audit)


def has_failed_by_itself(code: int, plan: Plan) -> bool:
    """It did not succeed, fail to start, get the guard's exit code or obey a signal."""
    return -code in CRASHES if code < 0 else code not in (0, 126, 127, plan.exit_code)


def is_in_reach(program: str, simulate: bool) -> bool:
    reason = why_it_escapes(program if "/" in program else shutil.which(program) or "")
    if simulate and reason in (PRIVILEGED, CAPABLE):
        raise CommandError(f"{program} {reason}, so --simulate cannot keep it from a real GPU")
    if reason:
        say(f"warning: {program} {reason}, so it is not guarded itself")
    return reason is None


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

    is_strict = policies.is_strict(values)
    has_failed = not is_in_reach(command[0], options.simulate) and is_strict
    if has_failed:
        say("failed because of GUARD_STRICT and the warning above")
    environment = installation.with_preload(environment | flags)
    if options.simulate:
        environment = simulation.followed(simulation.simulated(environment | cards))
        say(simulation.notice(environment))
    if timeout is not None and not environment.get("GUARD_LOG_INTERVAL"):
        # A process that a signal ends writes no last counts, so the ones before must be fresh.
        environment["GUARD_LOG_INTERVAL"] = f"{min(timeout / 20, 60):.3f}"
    plan = Plan(
        exit_code=int(values["GUARD_EXIT_CODE"]),
        timeout=timeout,
        simulate=options.simulate,
        can_fail=policies.can_fail(values),
        needs_cuda_call=is_strict
        and policies.has_policy(values)
        and not policies.is_cpu_only(values),
        has_failed=has_failed,
    )
    if any(plan):
        return run_as_child(command, environment, plan)
    become(
        command, marks.with_notice(environment) if options.GUARD_MODE == "audit" else environment
    )
