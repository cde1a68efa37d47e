"""What the processes of a run tell their supervisor, by shim/report/supervisor.hpp."""

import contextlib
import os
from pathlib import Path

from cudaguard.commands.parsing import CommandError

FOLDER = "CUDAGUARD_RUN_MARKS"
NOTICE = "CUDAGUARD_RUN_NOTICE"
NO_CUDA_CALL = "saw no CUDA call in this run, so nothing was checked"


def _places() -> list[str]:
    """Writable folders. TMPDIR is the last choice, because a job may empty it."""
    jobs_own = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    places = {"/dev/shm", "/var/tmp", "/tmp"}
    ordered = [*sorted(places - {jobs_own}), jobs_own]
    return [place for place in ordered if os.access(place, os.W_OK | os.X_OK)]


def _new_name() -> str:
    return f"cudaguard-run-{os.urandom(12).hex()}"


def _new_folder() -> Path:
    """A job that changes its user can write there too, but a stranger cannot learn the name."""
    for place in _places():
        with contextlib.suppress(OSError):
            folder = Path(place, _new_name(), _new_name())
            for path, mode in [(folder.parent, 0o711), (folder, 0o733)]:
                path.mkdir(0o700)
                path.chmod(mode)
            return folder
    raise CommandError("there is no temporary folder to learn of failures in; set TMPDIR to one")


class Marks:
    """The facts that any process which has `folder` in its FOLDER variable can report."""

    def __init__(self) -> None:
        self._outer = os.environ.get(FOLDER)
        self.folder = _new_folder()

    def collect(self) -> set[str] | None:
        """Removes the folder, and tells an outer supervisor. None if the job has removed it."""
        try:
            found = set(os.listdir(self.folder))
        except OSError:
            found = None
        for name in found or ():
            with contextlib.suppress(OSError):
                (self.folder / name).unlink()
                if self._outer:
                    Path(self._outer, name).touch()
        for folder in (self.folder, self.folder.parent):
            with contextlib.suppress(OSError):
                folder.rmdir()
        return found


def with_notice(environment: dict[str, str]) -> dict[str, str]:
    """For a job that replaces this process: it says at exit if no process has called CUDA."""
    places = _places()
    if not places or environment.get(NOTICE):
        return environment
    return environment | {NOTICE: f"{os.getpid()}:{places[0]}/{_new_name()}"}
