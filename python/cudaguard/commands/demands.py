"""What the settings ask of a whole run, and whether the guard reaches a program.

The library holds the rules, and this module only asks it.
"""

import ctypes
import json
import os
from typing import NamedTuple

from cudaguard._library import ask
from cudaguard.commands import installation, settings

RUN_ID = "CUDAGUARD_RUN_ID"


class Demands(NamedTuple):
    exit_code: int
    is_audit: bool
    is_strict: bool
    can_fail: bool  # A process may fail in a way that its exit status would not show.
    forbids_gpu: bool
    checks_work: bool  # Some policy or limit applies only to a process that has a context.
    log_pattern: str
    log: str  # This is the path that GUARD_LOG stands for in this process, or empty.
    log_variables: dict[str, str]  # These tell children which file a log such as /dev/stderr is.
    log_error: str

    @property
    def needs_context(self) -> bool:
        """Whether the run has checked nothing, and fails, if none of its processes gets one."""
        return self.is_strict and self.checks_work and not self.forbids_gpu

    def failure_in(self, told: set[str]) -> str | None:
        """Returns why the run fails, if it does, given the marks that its processes have left."""
        if "kept_status" in told:
            return "failed because a rank or a multiprocessing worker did"
        if (self.can_fail and "failure" in told) or (self.exit_code and "violation" in told):
            return "failed because a process of this run had a violation"
        return None


class Reach(NamedTuple):
    reason: str  # This says why the library is not preloaded into the program, or is empty.
    can_load_driver: bool
    is_privileged: bool


def of(environment: dict[str, str]) -> Demands:
    entries = settings.as_array(environment)
    return Demands(**ask(installation.library(), "guard_describe_run", entries))


def reach(program: str) -> Reach:
    return Reach(**ask(installation.library(), "guard_describe_program", os.fsencode(program)))


def new_run_id() -> str:
    return os.urandom(8).hex()


def log_run_end(pattern: str, run: str, code: int | None, *, log_failed: bool) -> None:
    """`code` is an exit status, a negated signal, or None if the run timed out."""
    members = {
        "run": run,
        "status": code if code is not None and code >= 0 else None,
        "signal": -code if code is not None and code < 0 else None,
        "timed_out": code is None,
        "log_failed": log_failed,
    }
    text = json.dumps(members, separators=(",", ":"))[1:-1]
    installation.library().guard_log_run_end(ctypes.c_char_p(os.fsencode(pattern)), text.encode())
