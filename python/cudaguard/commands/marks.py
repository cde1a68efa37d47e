"""Reads the marks that a run's processes leave. shim/report/supervisor.hpp describes them."""

import contextlib
import os
import shutil
from pathlib import Path

from cudaguard.commands.parsing import CommandError

FOLDER = "CUDAGUARD_RUN_MARKS"
NO_CUDA_CALL = "saw no CUDA call in this run, so nothing was checked"
NO_CONTEXT = (
    "no process of this run got a context on a GPU, so nothing was checked; "
    "it may have fallen back to the CPU"
)
STRICT = "failed because of GUARD_STRICT"


def _places() -> list[str]:
    """Lists the writable temporary folders. TMPDIR comes last, because a job may empty it."""
    jobs_own = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    places = {"/dev/shm", "/var/tmp", "/tmp"}
    ordered = [*sorted(places - {jobs_own}), jobs_own]
    return [place for place in ordered if os.access(place, os.W_OK | os.X_OK)]


class Marks:
    """A folder of marks. Any process whose FOLDER variable names it can leave one there."""

    def __init__(self, folder: Path) -> None:
        self._outer = os.environ.get(FOLDER)
        self.folder = folder

    def make_log_folder(self) -> Path:
        """Makes the folder in which audited processes that have no GUARD_LOG write their logs."""
        logs = self.folder / "logs"
        logs.mkdir()
        logs.chmod(0o733)
        return logs

    def carry_all_failures(self) -> None:
        """Tells every process to keep its own exit status, and to report a failure by a mark."""
        (self.folder / "carries_all").mkdir()

    def keep_outer_logs(self) -> None:
        """If this run is nested in an audit, keeps its processes logging to that audit's folder."""
        if self._outer and os.path.isdir(logs := Path(self._outer, "logs")):
            (self.folder / "logs").symlink_to(logs)

    def read(self) -> set[str] | None:
        """Returns the marks' names, or None if the job has removed the folder."""
        try:
            return set(os.listdir(self.folder)) - {"logs", "carries_all"}
        except OSError:
            return None

    def collect(self) -> set[str] | None:
        """Like `read`, but also copies the marks to an outer supervisor and removes the folder."""
        found = self.read()
        for name in found if found and self._outer else ():
            with contextlib.suppress(OSError):
                Path(str(self._outer), name).mkdir(0o700)
        shutil.rmtree(self.folder.parent, ignore_errors=True)
        return found


def begin(can_fail: bool) -> Marks | None:
    """Makes a folder that a job can write to under any user, but whose name others cannot list.

    A run that cannot fail goes on without one, as an audit must in a read-only container.
    """
    for place in _places():
        with contextlib.suppress(OSError):
            folder = Path(place, *(f"cudaguard-run-{os.urandom(12).hex()}" for _ in range(2)))
            for path, mode in [(folder.parent, 0o711), (folder, 0o733)]:
                path.mkdir(0o700)
                path.chmod(mode)
            return Marks(folder)
    if not can_fail:
        return None
    raise CommandError("there is no temporary folder to learn of failures in; set TMPDIR to one")


def why_nothing_was_checked(told: set[str]) -> str | None:
    if "context" in told:
        return None
    return NO_CONTEXT if "cuda_call" in told else NO_CUDA_CALL
