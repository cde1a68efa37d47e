"""`cudaguard run` and `cudaguard audit`."""

import argparse
import ctypes
import os
import shutil
import signal
import struct
import sys
from pathlib import Path
from typing import NoReturn

from cudaguard.commands import installation, settings
from cudaguard.commands.parsing import CommandError, Commands, printable

FORWARDED = {
    signal.Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM")
}


def add_to(commands: Commands) -> None:
    for name, mode, summary in [
        ("run", "enforce", "run a command under the guard"),
        ("audit", "audit", "run a command unchanged, and report what it does"),
    ]:
        usage = "%(prog)s [settings] -- COMMAND..."
        parser = commands.add_parser(name, help=summary, description=summary, usage=usage)
        settings.add_flags(parser, without=("GUARD_MODE",))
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
        return "runs with other privileges"
    if not head.startswith(b"\x7fELF\x02") or len(head) < 64:
        return None
    start, size, count = struct.unpack_from("<Q14xHH", head, 32)
    kinds = [int.from_bytes(head[start + n * size :][:4], "little") for n in range(count)]
    return None if interpreter_segment in kinds else "is linked statically"


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except FileNotFoundError:
        raise CommandError(f"{command[0]}: command not found", status=127) from None
    except OSError as error:
        raise CommandError(f"cannot run {command[0]}: {error.strerror}", status=126) from None


def supervise(command: list[str], environment: dict[str, str]) -> int:
    """Run the command as a child that gets our signals, and return its wait status."""
    awaited = {*FORWARDED, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.fork()
    if child == 0:
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        try:
            become(command, environment)
        except CommandError as error:
            os._exit(error.show())
    while True:
        received = signal.sigwaitinfo(awaited)
        # The terminal's own signals, which have a positive code, reach the child without us.
        if received.si_signo != signal.SIGCHLD and received.si_code <= 0:
            os.kill(child, received.si_signo)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return status


def die_by(number: int) -> int:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
    return 128 + number


def run_for_exit_code(command: list[str], environment: dict[str, str], exit_code: int) -> int:
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="cudaguard-") as mark:
        status = supervise(command, environment | {"CUDAGUARD_VIOLATIONS": mark.name})
        violated = os.fstat(mark.fileno()).st_size > 0
    outer_mark = environment.get("CUDAGUARD_VIOLATIONS", "")
    if violated and os.path.exists(outer_mark):
        os.truncate(outer_mark, 1)
    if os.WIFSIGNALED(status):
        return die_by(os.WTERMSIG(status))
    return os.WEXITSTATUS(status) or (exit_code if violated else 0)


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
    if not command or not command[0]:
        raise CommandError(
            "there is no command to run; write it after --, as in -- python train.py"
        )

    if reason := why_it_escapes(shutil.which(command[0]) or ""):
        warning = f"cudaguard: warning: {command[0]} {reason}, so it is not guarded itself"
        print(printable(warning), file=sys.stderr, flush=True)
    environment = installation.with_preload(environment | flags)
    if exit_code := int(values["GUARD_EXIT_CODE"]):
        return run_for_exit_code(command, environment, exit_code)
    become(command, environment)
